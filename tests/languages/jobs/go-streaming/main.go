// The conformance job, as far as Streaming has it.
package main

import (
	"bufio"
	"errors"
	"fmt"
	"log"
	"math"
	"os"
	"strconv"
	"strings"
)

var (
	lines  = bufio.NewScanner(os.Stdin)
	output = bufio.NewWriter(os.Stdout)
)

func main() {
	log.SetFlags(0)
	lines.Buffer(nil, math.MaxInt32)
	task := integer(os.Getenv("mapreduce_task_partition"))
	if os.Getenv("mapreduce_task_ismap") != "true" {
		reduce(task)
	} else if os.Getenv("fail") == "setup" {
		log.Fatal("bad setup")
	} else {
		writeWord("setup:"+os.Getenv("tag"), task, 0)
		seen, err := mapLines()
		log.Print("mapper cleanup")
		check(err)
		writeWord("cleanup", task, seen)
	}
	check(lines.Err())
	check(output.Flush())
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func integer(digits string) int64 {
	number, err := strconv.ParseInt(digits, 10, 64)
	check(err)
	return number
}

func writeWord(word string, number, value int64) {
	half, head := float64(len(word))/2, word[:min(2, len(word))]
	fmt.Fprintf(output, "%s\t%d\t%.1f\t% x\t%d\n", word, number, half, head, value)
}

func mapLines() (seen int64, err error) {
	for lines.Scan() {
		line := lines.Text()
		seen++
		space := strings.LastIndexByte(line, ' ')
		if line == "fail" || space < 0 {
			return seen, errors.New("bad record")
		}
		writeWord(line[:space], integer(line[space+1:]), seen)
		log.Print("reporter:counter:conformance,lines,1\nreporter:status:mapping")
	}
	return seen, nil
}

func reduce(task int64) {
	var word string
	var groups, read, hash, first, last int64
	endGroup := func() {
		if read > 0 {
			fmt.Fprintf(output, "%s\t%d\t%d\t%d\t%d\n", word, read, hash, first, last)
			log.Print("reporter:counter:conformance,groups,1")
			groups++
		}
	}
	fmt.Fprintf(output, "setup\t%d\t0\t0\t0\n", task)
	for lines.Scan() {
		fields := strings.Split(lines.Text(), "\t")
		number, value := integer(fields[1]), integer(fields[4])
		if read == 0 || fields[0] != word {
			endGroup()
			word, read, hash, first = fields[0], 0, 0, number
		}
		if word == "boom" {
			log.Fatal("bad group")
		}
		if word != "skip" || read == 0 {
			read, hash, last = read+1, (hash*31+value)%1000003, number
		}
	}
	endGroup()
	fmt.Fprintf(output, "cleanup\t%d\t0\t0\t0\n", groups)
}
