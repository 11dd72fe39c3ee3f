package mrhost

import "iter"

// A Mapper is made by [Map].
type Mapper struct {
	start func(*Task) *running[pairs]
}

// A Reducer is made by [Reduce], [ReduceWithKeys] or [Join]. It also serves as a combiner.
type Reducer struct {
	start func(*Task) *running[groups]
}

// A Partitioner is made by [Partition].
type Partitioner struct {
	start func(*Task) partitioning
}

type partitioning func(keys []*column, length, partitions int) ([]uint32, error)

// running is one task's mapper or reducer, which works on batches of type B.
type running[B any] struct {
	setup, cleanup func() error
	work           func(batch B) error
}

// A Hook is made by [Setup] or [Cleanup], for a role that writes K and V.
type Hook[K, V any] struct {
	run       func(*Context[K, V]) error
	isCleanup bool
}

// Setup makes f run before a task's first record. It may write.
func Setup[K, V any](f func(ctx *Context[K, V]) error) Hook[K, V] {
	return Hook[K, V]{run: f}
}

// Cleanup makes f run after a task's last record, or after one that failed. It may write.
func Cleanup[K, V any](f func(ctx *Context[K, V]) error) Hook[K, V] {
	return Hook[K, V]{run: f, isCleanup: true}
}

func withHooks[B, K, V any](ctx *Context[K, V], hooks []Hook[K, V], work func(B) error) *running[B] {
	all := func(isCleanup bool) func() error {
		return func() error {
			for _, hook := range hooks {
				if hook.isCleanup != isCleanup {
					continue
				}
				if err := hook.run(ctx); err != nil {
					return err
				}
			}
			return nil
		}
	}
	return &running[B]{setup: all(false), cleanup: all(true), work: work}
}

// Map makes a mapper that calls f for each record. A text file gives each line's offset and the
// line, and a table gives a number and a row.
func Map[InK, InV, K, V any](f func(ctx *Context[K, V], key InK, value InV) error, hooks ...Hook[K, V]) *Mapper {
	return &Mapper{func(task *Task) *running[pairs] {
		ctx, keys, values := newContext[K, V](task), newInput[InK]("key"), newInput[InV]("value")
		return withHooks(ctx, hooks, func(batch pairs) error {
			keys.bind(batch.keys, batch.length)
			values.bind(batch.values, batch.length)
			for row := range batch.length {
				task.begin(row)
				if err := f(ctx, keys.at(row), values.at(row)); err != nil {
					return err
				}
			}
			return nil
		})
	}}
}

// Reduce makes a reducer that calls f for each key. The values may outgrow memory, so they can be
// read only once, and only until f returns.
func Reduce[InK, InV, K, V any](f func(ctx *Context[K, V], key InK, values iter.Seq[InV]) error, hooks ...Hook[K, V]) *Reducer {
	return &Reducer{func(task *Task) *running[groups] {
		ctx, keys, items := newContext[K, V](task), newInput[InK]("key"), newItems[None, InV](task)
		values := items.values
		return withHooks(ctx, hooks, func(batch groups) error {
			return eachGroup(keys, items, batch, func(key InK) error { return f(ctx, key, values) })
		})
	}}
}

// ReduceWithKeys is [Reduce] for a secondary sort. Under group-by, f gets the grouped fields as its
// key, and each value with its full key.
func ReduceWithKeys[G, InK, InV, K, V any](f func(ctx *Context[K, V], key G, values iter.Seq2[InK, InV]) error, hooks ...Hook[K, V]) *Reducer {
	return &Reducer{func(task *Task) *running[groups] {
		ctx, keys, items := newContext[K, V](task), newInput[G]("key"), newItems[InK, InV](task)
		values := items.withKeys
		return withHooks(ctx, hooks, func(batch groups) error {
			return eachGroup(keys, items, batch, func(key G) error { return f(ctx, key, values) })
		})
	}}
}

// Join makes the reducer of a job that has [Job.Inputs]. For each key, f gets the values of the last
// input as [Reduce] would, and those of the others as lists. L is a slice if there is one other
// input, and a [Tuple] of slices if there are more.
func Join[InK, L, InV, K, V any](f func(ctx *Context[K, V], key InK, lists L, last iter.Seq[InV]) error, hooks ...Hook[K, V]) *Reducer {
	return &Reducer{func(task *Task) *running[groups] {
		ctx, keys, items := newContext[K, V](task), newInput[InK]("key"), newItems[None, InV](task)
		lists, values := newInput[L]("lists"), items.values
		return withHooks(ctx, hooks, func(batch groups) error {
			// Each group is one record, whose value has a list for each input.
			sides := batch.items.values
			if len(sides) == 0 || sides[len(sides)-1].kind != kindList {
				failWith("list them in the job's Inputs", "a join needs named inputs")
			}
			last := sides[len(sides)-1]
			lists.bind(sides[:len(sides)-1], last.length)
			batch.ends, batch.items = last.ends, pairs{length: last.children[0].length, values: last.children}
			return eachGroup(keys, items, batch, func(key InK) error { return f(ctx, key, lists.at(task.at), values) })
		})
	}}
}

// Partition makes a partitioner. For each key, f gives a number from 0 to partitions-1, which must
// depend on that key alone.
func Partition[K any](f func(task *Task, key K, partitions int) (int, error)) *Partitioner {
	return &Partitioner{func(task *Task) partitioning {
		keys := newInput[K]("key")
		return func(columns []*column, length, partitions int) ([]uint32, error) {
			keys.bind(columns, length)
			numbers := make([]uint32, length)
			for row := range numbers {
				task.begin(row)
				number, err := f(task, keys.at(row), partitions)
				if err != nil {
					return nil, err
				}
				if number < 0 || number >= partitions {
					fail("it chose partition %d, and there are %d", number, partitions)
				}
				numbers[row] = uint32(number)
			}
			return numbers, nil
		}
	}}
}
