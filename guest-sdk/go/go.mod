module mrhost

go 1.24
