// The conformance job, which every SDK implements with the same output.
package main

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"

	"mrhost"
)

type key struct {
	mrhost.Tuple
	Word   string
	Number int
	Half   float64
	Head   []byte
}

func keyOf(word string, number int) key {
	return key{Word: word, Number: number, Half: float64(len(word)) / 2, Head: []byte(word[:min(len(word), 2)])}
}

func choose(task *mrhost.Task, defaults mrhost.Defaults) error {
	defaults["roles"] = "mapper,combiner,partitioner,reducer"
	if task.Config("mode") == "read" {
		defaults["roles"], defaults["splittable"] = "reader", true
	} else if fold := task.Config("fold"); fold != "" {
		defaults["reducer"], defaults["combiner"] = fold, fold
	} else {
		defaults["group-by"], defaults["sort-by"] = "1", "1,2:desc"
	}
	return nil
}

type entry struct {
	mrhost.Tuple
	Name string
	Body *[]byte
}

// readLine gives "" at the end of the file, which is its only error.
func readLine(file *mrhost.File) string {
	line, _ := file.ReadString('\n')
	return strings.TrimSuffix(line, "\n")
}

// readBody gives the lines up to the next that starts with `>`, each after a space.
func readBody(file *mrhost.File) *[]byte {
	var body []byte
	for next, err := file.Peek(1); err == nil && next[0] != '>'; next, err = file.Peek(1) {
		body = append(append(body, ' '), readLine(file)...)
	}
	if body == nil {
		return nil
	}
	return &body
}

func readEntries(ctx *mrhost.Context[int64, entry], file *mrhost.File) error {
	if file.Start > 0 {
		if _, err := file.Seek(-1, io.SeekCurrent); err != nil {
			return err
		}
		readLine(file)
	}
	readBody(file)
	for offset := file.Position(); offset < file.End; offset = file.Position() {
		name, ok := strings.CutPrefix(readLine(file), ">")
		switch {
		case !ok:
			return nil
		case name == "fail":
			return errors.New("bad entry")
		case name == "rewind":
			if _, err := file.Seek(0, io.SeekStart); err != nil {
				return err
			}
		}
		ctx.Increment("conformance", "entries", 1)
		ctx.Write(offset, entry{Name: name, Body: readBody(file)})
	}
	return nil
}

type lines struct{ seen int }

func (l *lines) setup(ctx *mrhost.Context[key, int]) error {
	if ctx.Config("fail") == "setup" {
		return errors.New("bad setup")
	}
	ctx.Write(keyOf("setup:"+ctx.Config("tag"), ctx.TaskIndex()), 0)
	return nil
}

func (l *lines) each(ctx *mrhost.Context[key, int], offset int, line string) error {
	l.seen++
	switch line {
	case "fail":
		return errors.New("bad record")
	case "where":
		type place struct {
			mrhost.Tuple
			Input         string
			Offset, Tasks int
		}
		ctx.WriteNamed("where", ctx.InputPath(), place{Input: ctx.InputName(), Offset: offset, Tasks: ctx.TaskCount()})
		return nil
	case "side":
		side, err := os.ReadFile("side.txt")
		ctx.WriteNamed("side", nil, string(side))
		return err
	case "draw":
		ctx.WriteNamed("drawn", nil, rand.Int())
		return nil
	}
	space := strings.LastIndexByte(line, ' ')
	number, err := strconv.Atoi(line[space+1:])
	if err != nil {
		return err
	}
	ctx.Write(keyOf(line[:space], number), l.seen)
	ctx.Increment("conformance", "lines", 1)
	ctx.Status("mapping")
	return nil
}

func (l *lines) cleanup(ctx *mrhost.Context[key, int]) error {
	fmt.Fprintln(os.Stderr, "mapper cleanup")
	ctx.Write(keyOf("cleanup", ctx.TaskIndex()), l.seen)
	return nil
}

func sum(ctx *mrhost.Context[key, int], key key, values iter.Seq[int]) error {
	total := 0
	for value := range values {
		total += value
	}
	ctx.Write(key, total)
	ctx.Increment("conformance", "combined", 1)
	return nil
}

func byLength(_ *mrhost.Task, key key, partitions int) (int, error) {
	return len(key.Word) % partitions, nil
}

type digest struct {
	mrhost.Tuple
	Read, Hash, First, Last int
}

type digests struct{ groups int }

func (d *digests) setup(ctx *mrhost.Context[string, digest]) error {
	ctx.Write("setup", digest{Read: ctx.TaskIndex()})
	return nil
}

func (d *digests) each(ctx *mrhost.Context[string, digest], word string, values iter.Seq2[key, int]) error {
	d.groups++
	if word == "boom" {
		return errors.New("bad group")
	}
	var it digest
	for key, value := range values {
		if it.Read == 0 {
			it.First = key.Number
		}
		it.Read, it.Hash, it.Last = it.Read+1, (it.Hash*31+value)%1_000_003, key.Number
		if word == "skip" {
			break
		}
	}
	ctx.Write(word, it)
	ctx.Increment("conformance", "groups", 1)
	return nil
}

func (d *digests) cleanup(ctx *mrhost.Context[string, digest]) error {
	ctx.Write("cleanup", digest{Read: d.groups})
	return nil
}

func main() {
	var l lines
	var d digests
	mrhost.Job{
		Driver:      choose,
		Reader:      mrhost.Read(readEntries),
		Mapper:      mrhost.Map(l.each, mrhost.Setup(l.setup), mrhost.Cleanup(l.cleanup)),
		Combiner:    mrhost.Reduce(sum),
		Partitioner: mrhost.Partition(byLength),
		Reducer:     mrhost.ReduceWithKeys(d.each, mrhost.Setup(d.setup), mrhost.Cleanup(d.cleanup)),
	}.Main()
}
