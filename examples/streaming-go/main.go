// Word count as a Hadoop Streaming program: both mapper and reducer, with no SDK.
package main

import (
	"bufio"
	"bytes"
	"fmt"
	"log"
	"math"
	"os"
	"strconv"
)

func main() {
	log.SetFlags(0)
	lines := bufio.NewScanner(os.Stdin)
	lines.Buffer(make([]byte, 1<<16), math.MaxInt32)
	// It remembers a failed write, and Flush reports it.
	output := bufio.NewWriterSize(os.Stdout, 1<<16)
	if os.Getenv("mapreduce_task_ismap") == "true" {
		mapLines(lines, output)
	} else {
		reduceLines(lines, output)
	}
	check(lines.Err())
	check(output.Flush())
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Java's StringTokenizer splits at these. bytes.Fields would split at Unicode's spaces too.
var isSpace = [256]bool{' ': true, '\t': true, '\n': true, '\r': true, '\f': true}

func mapLines(lines *bufio.Scanner, output *bufio.Writer) {
	for lines.Scan() {
		line, start := lines.Bytes(), 0
		for end := 0; end <= len(line); end++ {
			if end < len(line) && !isSpace[line[end]] {
				continue
			}
			if end > start {
				output.Write(line[start:end])
				output.WriteString("\t1\n")
			}
			start = end + 1
		}
	}
}

// Lines come sorted by word, so a word is done when the next one starts.
func reduceLines(lines *bufio.Scanner, output *bufio.Writer) {
	var current []byte
	var total int64
	write := func() {
		if total != 0 {
			fmt.Fprintf(output, "%s\t%d\n", current, total)
		}
	}
	for lines.Scan() {
		word, digits, _ := bytes.Cut(lines.Bytes(), []byte{'\t'})
		if !bytes.Equal(word, current) {
			write()
			current, total = append(current[:0], word...), 0
		}
		count, err := strconv.ParseInt(string(digits), 10, 64)
		check(err)
		total += count
	}
	write()
}
