package main

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"time"

	"mrhost"
)

// acts does what each line says, to try Go's own runtime in the sandbox.
var acts = mrhost.Job{Name: "Acts", Mapper: mrhost.Map(act), Defaults: mrhost.Defaults{"reducers": 0}}

var kept []string

func act(ctx *texts, _ mrhost.None, line string) error {
	switch line {
	case "panic":
		ctx.Write(line, third(strings.Fields(line)))
	case "bad bytes":
		return errors.New("café \xff")
	case "recurse":
		return act(ctx, mrhost.None{}, line)
	case "hoard":
		for {
			kept = append(kept, strings.Repeat("x", 1<<20))
		}
	case "channel":
		ctx.WriteNamed("odd", nil, make(chan int))
	case "collect":
		runtime.GC()
	case "order":
		for number := range map[int]bool{1: true, 2: true, 3: true, 4: true, 5: true, 6: true, 7: true} {
			ctx.Write(line, fmt.Sprint(number))
		}
	case "sleep":
		var group sync.WaitGroup
		group.Add(1)
		go func() {
			defer group.Done()
			time.Sleep(time.Hour)
		}()
		group.Wait()
		ctx.Write(line, time.Now().UTC().Format(time.DateTime))
	case "recall":
		ctx.Write(line, strings.Join(kept, ","))
	default:
		if strings.HasPrefix(line, "keep") {
			kept = append(kept, line)
		}
	}
	return nil
}

func third(words []string) string {
	return words[2]
}
