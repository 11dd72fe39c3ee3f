package main

import (
	"iter"
	"strconv"
	"strings"

	"mrhost"
)

// meet is the join of ../python-steps/job.py.
var meet = mrhost.Job{
	Name: "Meet",
	Inputs: []mrhost.Input{
		{Name: "counts", Mapper: side(strconv.Atoi)},
		{Name: "words", Mapper: side(func(text string) (word, error) { return word{Text: text, Flag: true}, nil })},
		{Name: "line_items", Mapper: side(func(text string) (item, error) {
			cents, err := strconv.Atoi(text)
			return item{cents}, err
		})},
	},
	Reducer: mrhost.Join(join),
}

type word struct {
	mrhost.Tuple
	Text string
	Flag bool
}

type item struct{ Cents int }

func side[V any](parse func(string) (V, error)) *mrhost.Mapper {
	return mrhost.Map(func(ctx *mrhost.Context[int, V], _ mrhost.None, line string) error {
		digits, text, _ := strings.Cut(line, " ")
		key, err := strconv.Atoi(digits)
		if err != nil {
			return err
		}
		value, err := parse(text)
		ctx.Write(key, value)
		return err
	})
}

type lists struct {
	mrhost.Tuple
	Counts []int
	Words  []word
}

type meeting struct {
	mrhost.Tuple
	Total    int
	Words    string
	HasItems bool
	Hash     int
}

func join(ctx *mrhost.Context[int, meeting], key int, lists lists, items iter.Seq[item]) error {
	var it meeting
	for _, count := range lists.Counts {
		it.Total += count
	}
	var words strings.Builder
	for _, word := range lists.Words {
		words.WriteString(word.Text)
	}
	it.Words = words.String()
	for item := range items {
		it.HasItems, it.Hash = true, (it.Hash*31+item.Cents)%1_000_003
	}
	ctx.Write(key, it)
	return nil
}
