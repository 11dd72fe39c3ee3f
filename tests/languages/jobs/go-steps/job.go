// The pipeline of ../python-steps/job.py.
package main

import (
	"crypto/rand"
	"fmt"
	"iter"
	"math"
	"os"
	"strconv"
	"strings"
	"time"

	"mrhost"
)

type (
	counts = mrhost.Context[string, int]
	texts  = mrhost.Context[string, string]
)

func numbers(ctx *counts, _ mrhost.None, line string) error {
	word, digits, _ := strings.Cut(line, " ")
	number, err := strconv.Atoi(digits)
	ctx.Write(word, number)
	return err
}

func halve(ctx *counts, word string, number int) error {
	if number > 9 {
		ctx.Increment("numbers", "halved", 1)
		ctx.WriteNamed("halved", word, ctx.Round())
		number /= 2
	}
	ctx.Write(word, number)
	return nil
}

func add(ctx *counts, word string, number int) error {
	if ctx.InputName() == "Numbers" {
		number *= 100
	}
	ctx.Write(word, number)
	return nil
}

type odd struct {
	mrhost.Tuple
	Text    string
	Bytes   []byte
	Missing *int
}

type nested struct {
	Floats []float64    `mrhost:"floats"`
	At     time.Time    `mrhost:"at"`
	Map    map[int]bool `mrhost:"map"`
}

func ignore(*mrhost.Context[odd, nested], mrhost.None, iter.Seq[mrhost.None]) error { return nil }

func writeTypes(ctx *mrhost.Context[odd, nested]) error {
	at := time.Date(2024, 3, 1, 13, 0, 0, 5e8, time.FixedZone("", 3600))
	floats := []float64{1, 1e-7, 0.00002, 12345678.5, 1e21, math.Inf(1)}
	ctx.Write(odd{Text: "\"é\n", Bytes: []byte{0, 255}}, nested{floats, at, map[int]bool{7: true}})
	ctx.WriteNamed("more", nil, struct {
		mrhost.Tuple
		Day          mrhost.Date
		Amount       mrhost.Decimal
		Large, Small float64
	}{Day: mrhost.Date{Time: at}, Amount: mrhost.NewDecimal(-50, 2), Large: 1e7, Small: 0.00099})
	return nil
}

func show(ctx *texts, word string, numbers iter.Seq[int]) error {
	total := 0
	for number := range numbers {
		total += number
	}
	ctx.Write(word, strconv.Itoa(total))
	return nil
}

func showFiles(ctx *texts) error {
	for _, name := range []string{"Types", "Types.jsonl", "more", "more.jsonl"} {
		content, err := os.ReadFile(name)
		if err != nil {
			return err
		}
		ctx.Write(name, string(content))
	}
	return nil
}

func reads(ctx *texts, _ mrhost.None, line string) error {
	var answer any = ctx.Round()
	switch ctx.Config("read") {
	case "index":
		answer = ctx.TaskIndex()
	case "count":
		answer = ctx.TaskCount()
	case "path":
		answer = ctx.InputPath()
	case "random":
		answer = rand.Text()
	}
	ctx.Write(line, fmt.Sprint(answer))
	return nil
}

func main() {
	files := []string{"step://Types", "step://Types.jsonl", "step://Types/more", "step://Types/more.jsonl"}
	mrhost.Module{
		Steps: []mrhost.Job{
			{Name: "Numbers", Mapper: mrhost.Map(numbers), Defaults: mrhost.Defaults{"reducer": "sum"}},
			{
				Name:     "Halve",
				Mapper:   mrhost.Map(halve),
				Defaults: mrhost.Defaults{"repeat-while": "numbers:halved", "max-rounds": 6},
			},
			{
				Name:     "Add",
				Mapper:   mrhost.Map(add),
				Defaults: mrhost.Defaults{"reducer": "sum", "rounds": 2, "input": []string{"step://Add", "step://Numbers"}},
			},
			{Name: "Types", Reducer: mrhost.Reduce(ignore, mrhost.Cleanup(writeTypes))},
			{
				Name:     "Show",
				Reducer:  mrhost.Reduce(show, mrhost.Cleanup(showFiles)),
				Defaults: mrhost.Defaults{"sort-by": "1:desc", "input": "step://Add", "file": files},
			},
		},
		Jobs: []mrhost.Job{{Name: "Reads", Mapper: mrhost.Map(reads)}, meet, rows, acts},
	}.Main()
}
