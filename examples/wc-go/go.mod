module job

go 1.24

require mrhost v0.0.0

replace mrhost => ../../guest-sdk/go
