package mrhost

import "iter"

// Words yields the words of a text as Hadoop's word count finds them: between spaces, tabs, line
// feeds, carriage returns and form feeds.
func Words(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for start, end := nextWord(text, 0); start < end && yield(text[start:end]); {
			start, end = nextWord(text, end)
		}
	}
}

var isSpace = [256]bool{' ': true, '\t': true, '\n': true, '\r': true, '\f': true}

// nextWord gives an empty range if no word follows.
func nextWord(text string, from int) (start, end int) {
	for start = from; start < len(text) && isSpace[text[start]]; {
		start++
	}
	for end = start; end < len(text) && !isSpace[text[end]]; {
		end++
	}
	return start, end
}
