package mrhost_test

import (
	"errors"
	"io"
	"iter"
	"math"
	"math/big"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"mrhost"
)

type none = mrhost.None

func expect(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v, want %#v", got, want)
	}
}

func expectError(t *testing.T, err error, facts ...string) {
	t.Helper()
	for _, fact := range facts {
		if err == nil || !strings.Contains(err.Error(), fact) {
			t.Errorf("got the error %v, want one with %q", err, fact)
		}
	}
}

// readAs gives a value to a mapper that reads it as a T, and writes it again.
func readAs[T any](value any) (read T, err error) {
	result, err := mrhost.Test{}.Map(mrhost.Map(func(ctx *mrhost.Context[none, T], _ none, value T) error {
		ctx.Write(none{}, value)
		return nil
	}), []mrhost.Record{{Value: value}})
	if err == nil {
		read = result.Records[0].Value.(T)
	}
	return read, err
}

func expectRead[T any](t *testing.T, value any, want T) {
	t.Helper()
	got, err := readAs[T](value)
	expect(t, err, nil)
	expect(t, got, want)
}

func refusal[T any](value any) error {
	_, err := readAs[T](value)
	return err
}

type pair struct {
	mrhost.Tuple
	Word   string
	Number int
}

type tree struct{ Children []tree }

func TestValuesKeepTheirTypes(t *testing.T) {
	type inner struct{ Small []int8 }
	type row struct {
		inner
		Pair   *pair
		Days   map[mrhost.Date][]*float32
		At     time.Time
		Paid   []mrhost.Decimal
		Hidden int `mrhost:"-"`
	}
	half, early := float32(0.5), time.Date(1, 1, 1, 0, 0, 0, 1000, time.UTC)
	value := row{
		inner: inner{[]int8{-128, 127}},
		Days:  map[mrhost.Date][]*float32{{Time: time.Date(1969, 12, 31, 0, 0, 0, 0, time.UTC)}: {nil, &half}},
		At:    early,
		Paid:  []mrhost.Decimal{mrhost.NewDecimal(-150, 2), mrhost.NewDecimal(math.MinInt64, 2)},
	}
	expectRead(t, value, value)
	value.Pair = &pair{Word: "a", Number: 1}
	expectRead(t, value, value)
}

func TestValuesAreReadAsKindredTypes(t *testing.T) {
	type order struct {
		ID   int    `mrhost:"id"`
		Note string `mrhost:"note"`
	}
	type wanted struct {
		ID     float64
		Absent *int
	}
	expectRead(t, order{7, "x"}, wanted{ID: 7})
	expectRead(t, order{7, "x"}, struct {
		mrhost.Tuple
		Number uint8
		Text   string
	}{Number: 7, Text: "x"})
	expectRead(t, struct{ A, B int }{1, 2}, map[string]mrhost.Decimal{"A": mrhost.NewDecimal(1, 0), "B": mrhost.NewDecimal(2, 0)})
	expectRead(t, (*[]int)(nil), []int{})
	expectRead(t, []mrhost.Decimal{mrhost.NewDecimal(15, 1), mrhost.NewDecimal(1, 2)},
		[]mrhost.Decimal{mrhost.NewDecimal(150, 2), mrhost.NewDecimal(1, 2)})

	late := time.Date(1969, 12, 31, 23, 0, 0, 0, time.FixedZone("", -7200))
	expectRead(t, mrhost.Date{Time: late}, time.Date(1969, 12, 31, 0, 0, 0, 0, time.UTC))
	expectRead(t, mrhost.Timestamp{Time: late}, time.Date(1969, 12, 31, 23, 0, 0, 0, time.UTC))
	expectRead(t, late, late.UTC())
}

func TestWhatDoesNotFitIsRefused(t *testing.T) {
	type named struct{ Word string }
	expectError(t, refusal[int]("a"), "reads its value as int, but was given text", "help:")
	expectError(t, refusal[mrhost.Date](time.Time{}), "given timestamptz")
	expectError(t, refusal[named](pair{}), "given (text, integer)", "embed mrhost.Tuple")
	expectError(t, refusal[named](struct{ Other int }{}), "see the field Word")
	expectError(t, refusal[named](struct{ Word *string }{}), "the field Word is null")
	expectError(t, refusal[int8](128), "128, which the type int8 cannot hold")
	expectError(t, refusal[uint](-1), "-1, which the type uint cannot hold")
	expectError(t, refusal[none](uint64(1<<63)), "too large")
	expectError(t, refusal[none](time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC)), "years 1 to 9999")
	expectError(t, refusal[any](1), "interface {} cannot be")
	expectError(t, refusal[tree](1), "contains itself")
	expectError(t, refusal[struct{ hidden int }](1), "no exported fields")
	expectError(t, refusal[map[pair]int](1), "cannot be a map")
}

func TestAMapperHasItsHooksAndItsTask(t *testing.T) {
	type context = mrhost.Context[string, int]
	mapper := mrhost.Map(func(ctx *context, offset int, line string) error {
		if line == "fail" {
			return io.ErrUnexpectedEOF
		}
		ctx.Increment("lines", "seen", 2)
		ctx.WriteNamed("where", nil, ctx.InputPath())
		ctx.Write(line, offset)
		return nil
	}, mrhost.Setup(func(ctx *context) error {
		ctx.Write(ctx.Config("first"), ctx.Round())
		return nil
	}), mrhost.Cleanup(func(ctx *context) error {
		ctx.Status("done")
		return nil
	}))
	test := mrhost.Test{Config: map[string]string{"first": "head"}, InputPath: "in.txt"}
	result, err := test.Map(mapper, mrhost.Lines("ab", "c", "fail", "d"))
	expect(t, errors.Is(err, io.ErrUnexpectedEOF), true)
	where := mrhost.Record{Key: none{}, Value: "in.txt"}
	expect(t, result, mrhost.Result{
		Records:  []mrhost.Record{{Key: "head", Value: 1}, {Key: "ab", Value: 0}, {Key: "c", Value: 3}},
		Named:    map[string][]mrhost.Record{"where": {where, where}},
		Counters: map[string]int64{"lines:seen": 4},
		Status:   "done",
	})
}

func TestAPanicHasTheJobsLines(t *testing.T) {
	_, err := mrhost.Test{}.Map(mrhost.Map(func(*mrhost.Context[none, none], none, none) error {
		panic("oh no")
	}), mrhost.Lines(""))
	expectError(t, err, "panic: oh no\n  at mrhost_test.TestAPanic", "mrhost_test.go:")
	expect(t, strings.Count(err.Error(), "\n"), 1)
}

func TestReducersGetKeysListsAndValues(t *testing.T) {
	keyed := mrhost.ReduceWithKeys(func(ctx *mrhost.Context[string, int], word string, values iter.Seq2[pair, int]) error {
		for key, value := range values {
			ctx.Write(word, key.Number*value)
		}
		return nil
	})
	result, err := mrhost.Test{}.Reduce(keyed, []mrhost.Group{
		{Key: "a", Keys: []pair{{Number: 2}, {Number: 3}}, Values: []int{5, 7}},
	})
	expect(t, err, nil)
	expect(t, result.Records, []mrhost.Record{{Key: "a", Value: 10}, {Key: "a", Value: 21}})

	join := mrhost.Join(func(ctx *mrhost.Context[[]string, []int], _ int, names []string, last iter.Seq[int]) error {
		ctx.Write(names, slices.Collect(last))
		return nil
	})
	result, err = mrhost.Test{}.Reduce(join, []mrhost.Group{{Key: 1, Lists: []string{"ada"}, Values: []int{5, 7}}})
	expect(t, err, nil)
	expect(t, result.Records, []mrhost.Record{{Key: []string{"ada"}, Value: []int{5, 7}}})
}

func TestValuesAreReadOnlyOnce(t *testing.T) {
	twice := mrhost.Reduce(func(ctx *mrhost.Context[[]int, []int], _ none, values iter.Seq[int]) error {
		ctx.Write(slices.Collect(values), slices.Collect(values))
		return nil
	})
	_, err := mrhost.Test{}.Reduce(twice, []mrhost.Group{{Values: []int{1}}})
	expectError(t, err, "only once")
}

func TestAPartitionIsInRange(t *testing.T) {
	same := mrhost.Partition(func(_ *mrhost.Task, key, _ int) (int, error) { return key, nil })
	number, err := mrhost.Test{}.Partition(same, 2, 3)
	expect(t, []any{number, err}, []any{2, nil})
	_, err = mrhost.Test{}.Partition(same, -1, 3)
	expectError(t, err, "partition -1, and there are 3")
}

func TestAReaderGivesEachRecordOnceAtAnySplitSize(t *testing.T) {
	reader := mrhost.Read(func(ctx *mrhost.Context[int64, string], file *mrhost.File) error {
		if file.Start > 0 {
			if _, err := file.Seek(-1, io.SeekCurrent); err != nil {
				return err
			}
			file.ReadString('\n')
		}
		for offset := file.Position(); offset < file.End; offset = file.Position() {
			line, err := file.ReadString('\n')
			if err != nil {
				break
			}
			ctx.Write(offset, strings.TrimSuffix(line, "\n"))
		}
		return nil
	})
	lines := slices.Repeat([]string{"a", "", strings.Repeat("b", 300)}, 400)
	for _, size := range []int{0, 301, 70_000} {
		result, err := mrhost.Test{}.Read(reader, strings.Join(lines, "\n")+"\n", size)
		expect(t, err, nil)
		expect(t, slices.Equal(result.Records, mrhost.Lines(lines...)), true)
	}
}

func TestADriverChangesACopyOfTheDefaults(t *testing.T) {
	job := mrhost.Job{
		Inputs:   []mrhost.Input{{Name: "totals", Defaults: mrhost.Defaults{"input-format": "csv"}}},
		Defaults: mrhost.Defaults{"reducers": 1},
		Driver: func(task *mrhost.Task, defaults mrhost.Defaults) error {
			defaults["reducers"] = task.Config("n")
			return nil
		},
	}
	defaults, err := mrhost.Test{Config: map[string]string{"n": "3"}}.Defaults(job)
	expect(t, err, nil)
	expect(t, defaults, mrhost.Defaults{
		"roles": "", "reducers": "3", "inputs": "totals", "totals.mapper": "identity", "totals.input-format": "csv",
	})
	expect(t, job.Defaults["reducers"], 1)
}

func TestWordsAreThoseOfHadoop(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		var text string
		for range random.IntN(12) {
			text += strings.Repeat(string("ab \t\n\r\f\v\x00!\xa0"[random.IntN(11):][:1]), 1+random.IntN(4)*random.IntN(9))
		}
		want := strings.FieldsFunc(text, func(it rune) bool { return strings.ContainsRune(" \t\n\r\f", it) })
		if got := slices.Collect(mrhost.Words(text)); !slices.Equal(got, want) {
			t.Fatalf("%q gave %q", text, got)
		}
	}
}

func TestDecimalsAgreeWithBigNumbers(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	draw := func() (mrhost.Decimal, *big.Rat, int) {
		digits := make([]byte, 1+random.IntN(38))
		for i := range digits {
			digits[i] = "0099123"[random.IntN(7)]
		}
		point := random.IntN(len(digits) + 1)
		text := []string{"0", "-0"}[random.IntN(2)] + string(digits[:point]) + "." + string(digits[point:])
		decimal, err := mrhost.ParseDecimal(text)
		expect(t, err, nil)
		exact, _ := new(big.Rat).SetString(text)
		return decimal, exact, len(digits) - point
	}
	fits := func(exact *big.Rat, scale int) bool {
		return scale <= 38 && len(strings.TrimLeft(strings.Replace(exact.FloatString(scale), ".", "", 1), "-0")) <= 38
	}
	check := func(compute func(mrhost.Decimal) mrhost.Decimal, with mrhost.Decimal, exact *big.Rat, scale int, isPossible bool) {
		defer func() { expect(t, recover() == nil, isPossible && fits(exact, scale)) }()
		expect(t, compute(with).String(), exact.FloatString(scale))
	}
	for range 3000 {
		a, x, aScale := draw()
		b, y, bScale := draw()
		expect(t, a.Cmp(b), x.Cmp(y))
		scale := max(aScale, bScale)
		check(a.Add, b, new(big.Rat).Add(x, y), scale, fits(x, scale) && fits(y, scale))
		check(a.Sub, b, new(big.Rat).Sub(x, y), scale, fits(x, scale) && fits(y, scale))
		check(a.Mul, b, new(big.Rat).Mul(x, y), aScale+bScale, true)
	}
	for _, text := range []string{"", ".", "-", "-+1", "1e3", "1.2.3", "1" + strings.Repeat("0", 38)} {
		_, err := mrhost.ParseDecimal(text)
		expectError(t, err, "not a decimal")
	}
}
