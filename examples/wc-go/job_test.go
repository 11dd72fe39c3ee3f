package main

import (
	"slices"
	"testing"

	"mrhost"
)

func TestEachWordCountsOnce(t *testing.T) {
	result, err := mrhost.Test{}.Map(job.Mapper, mrhost.Lines("to be", "\tbe"))
	if err != nil {
		t.Fatal(err)
	}
	want := []mrhost.Record{{Key: "to", Value: 1}, {Key: "be", Value: 1}, {Key: "be", Value: 1}}
	if !slices.Equal(result.Records, want) {
		t.Errorf("got %v, want %v", result.Records, want)
	}
}
