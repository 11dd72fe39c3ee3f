// Word count. The host adds up the ones.
package main

import "mrhost"

func countWords(ctx *mrhost.Context[string, int], offset int64, line string) error {
	for word := range mrhost.Words(line) {
		ctx.Write(word, 1)
	}
	return nil
}

var job = mrhost.Job{
	Mapper: mrhost.Map(countWords),
	Defaults: mrhost.Defaults{
		"reducer": "sum",
	},
}

func main() {
	job.Main()
}
