package main

import (
	"iter"
	"time"

	"mrhost"
)

// rows is the conformance job's `-D mode=rows`, for the fixed types of ../rust-rows.
var rows = mrhost.Job{
	Name: "Rows",
	Mapper: mrhost.Map(func(ctx *mrhost.Context[rowKey, everything], _ int, row everything) error {
		ctx.Write(rowKey{Day: row.Key, ID: row.ID}, row)
		return nil
	}),
	Reducer: mrhost.Reduce(func(ctx *mrhost.Context[mrhost.None, everything], _ *mrhost.Date, rows iter.Seq[everything]) error {
		for row := range rows {
			ctx.Write(mrhost.None{}, row)
		}
		return nil
	}),
	Defaults: mrhost.Defaults{"group-by": "1"},
}

type rowKey struct {
	mrhost.Tuple
	Day *mrhost.Date
	ID  int64
}

type place struct {
	Country string `mrhost:"country"`
	City    *string
	Visits  []*mrhost.Timestamp `mrhost:"visits"`
}

// everything is not in the order of the input's columns, which are matched by name.
type everything struct {
	ID      int64                      `mrhost:"id"`
	Key     *mrhost.Date               `mrhost:"key"`
	Flag    *bool                      `mrhost:"flag"`
	Share   *float64                   `mrhost:"share"`
	Bytes   *[]byte                    `mrhost:"bytes"`
	Instant time.Time                  `mrhost:"instant"`
	Paid    *mrhost.Decimal            `mrhost:"paid"`
	Home    *place                     `mrhost:"home"`
	Trips   *[][]*place                `mrhost:"trips"`
	Prices  map[string]*mrhost.Decimal `mrhost:"prices"`
	Counts  *map[int64][]int64         `mrhost:"counts"`
}
