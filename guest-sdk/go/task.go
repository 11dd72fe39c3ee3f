package mrhost

// A host is what a task runs in: the sandbox, or a [Test].
type host interface {
	write(out *output, batch pairs)
	moreItems() (batch pairs, ok bool)
	increment(group, counter string, amount int64)
	status(message string)
	trace(index int)
	inputPath() string
	inputName() string
	taskIndex() int
	taskCount() int
	round() int
}

// Task is a role's way to reach mrhost. Only one goroutine may use it at a time.
type Task struct {
	host    host
	config  map[string]string
	tracing bool
	// at is the record, group or key of the batch that is being worked on.
	at      int
	outputs []*output
	named   map[string]*output
	// These are kept until the host's call ends, since crossing to the host is slow.
	counters   []counter
	counterAt  map[[2]string]int
	status     string
	hasStatus  bool
	path, name *string
}

type counter struct {
	group, name string
	amount      int64
}

func newTask(h host, config map[string]string, tracing bool) *Task {
	return &Task{host: h, config: config, tracing: tracing, named: map[string]*output{}, counterAt: map[[2]string]int{}}
}

// Config returns what -D gave for a name, or "".
func (t *Task) Config(name string) string { return t.config[name] }

// Increment adds to a counter.
func (t *Task) Increment(group, name string, amount int64) {
	i, ok := t.counterAt[[2]string{group, name}]
	if !ok {
		i = len(t.counters)
		t.counterAt[[2]string{group, name}] = i
		t.counters = append(t.counters, counter{group, name, 0})
	}
	t.counters[i].amount += amount
}

// Status sets a line for the progress display and the report.
func (t *Task) Status(message string) { t.status, t.hasStatus = message, true }

// InputPath returns the file of a mapper's current record, or "".
func (t *Task) InputPath() string { return askOnce(&t.path, t.host.inputPath) }

// InputName returns the name of a mapper's input, or "".
func (t *Task) InputName() string { return askOnce(&t.name, t.host.inputName) }

func askOnce(known **string, ask func() string) string {
	if *known == nil {
		answer := ask()
		*known = &answer
	}
	return **known
}

// TaskIndex returns the number of this task's split or partition, from 0.
func (t *Task) TaskIndex() int { return t.host.taskIndex() }

// TaskCount returns how many tasks this phase has.
func (t *Task) TaskCount() int { return t.host.taskCount() }

// Round returns the number of a loop's round, from 1.
func (t *Task) Round() int { return t.host.round() }

func (t *Task) addOutput(out *output) {
	out.send = func(batch pairs) { t.host.write(out, batch) }
	t.outputs = append(t.outputs, out)
}

// begin notes that work starts on a record, a group or a key.
func (t *Task) begin(index int) {
	t.at = index
	if t.tracing {
		t.host.trace(index)
	}
}

// call runs one of the host's calls, and then sends all that it wrote and counted.
func (t *Task) call(work func() error) error {
	t.at, t.path, t.name = 0, nil, nil
	err := guard(func() error {
		if err := work(); err != nil {
			return err
		}
		for _, out := range t.outputs {
			out.flush()
		}
		return nil
	})
	if err != nil {
		// A panic may have left half a record. The host keeps nothing of a failed call.
		for _, out := range t.outputs {
			out.reset()
		}
	}
	t.report()
	return err
}

func (t *Task) report() {
	for _, it := range t.counters {
		t.host.increment(it.group, it.name, it.amount)
	}
	t.counters = t.counters[:0]
	clear(t.counterAt)
	if t.hasStatus {
		t.host.status(t.status)
		t.hasStatus = false
	}
}
