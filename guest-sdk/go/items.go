package mrhost

// items gives the values of a reducer's current group, and their full keys.
type items[K, V any] struct {
	task   *Task
	key    *input[K]
	value  *input[V]
	groups groups
	// hasKeys is false without group-by. Each full key is then the group's own.
	hasKeys bool
	// The group's next values are these rows, and the host may have more if it is the batch's last.
	row, end int
	mayGoOn  bool
	isSpent  bool
}

func newItems[K, V any](task *Task) *items[K, V] {
	return &items[K, V]{task: task, key: newInput[K]("full key"), value: newInput[V]("value")}
}

func eachGroup[G, K, V any](keys *input[G], it *items[K, V], batch groups, reduce func(G) error) error {
	keys.bind(batch.keys, len(batch.ends))
	it.groups = batch
	it.bind(batch.items)
	for group := range batch.ends {
		it.task.begin(group)
		it.row, it.end = span(batch.ends, group)
		it.mayGoOn, it.isSpent = group == len(batch.ends)-1, false
		if err := reduce(keys.at(group)); err != nil {
			return err
		}
	}
	return nil
}

func (it *items[K, V]) bind(batch pairs) {
	it.value.bind(batch.values, batch.length)
	if it.hasKeys = len(batch.keys) > 0; it.hasKeys {
		it.key.bind(batch.keys, batch.length)
	} else {
		it.key.bind(it.groups.keys, len(it.groups.ends))
	}
}

// fill gets more of the group's values from the host, and reports whether there were any.
func (it *items[K, V]) fill() bool {
	for it.mayGoOn {
		var batch pairs
		if batch, it.mayGoOn = it.task.host.moreItems(); batch.length > 0 {
			it.bind(batch)
			it.row, it.end = 0, batch.length
			return true
		}
	}
	it.isSpent = true
	return false
}

// checkUnspent stops a second loop, which would find nothing and so give a wrong result.
func (it *items[K, V]) checkUnspent() {
	if it.isSpent {
		failWith("keep them with slices.Collect, if they fit in memory", "a key's values can be read only once")
	}
}

func (it *items[K, V]) values(yield func(V) bool) {
	it.checkUnspent()
	for it.row < it.end || it.fill() {
		it.row++
		if !yield(it.value.at(it.row - 1)) {
			return
		}
	}
}

func (it *items[K, V]) withKeys(yield func(K, V) bool) {
	it.values(func(value V) bool {
		if it.hasKeys {
			return yield(it.key.at(it.row-1), value)
		}
		return yield(it.key.at(it.task.at), value)
	})
}
