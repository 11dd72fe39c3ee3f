package mrhost

import (
	"math"
	"unsafe"
)

// This file exports every interface of job.wit, and the driver says which of them are real. A task's
// index and count arrive as 0, since the driver answers task-on-request.

// An instance plays one role in one task.
var (
	task        *Task
	mapper      *running[pairs]
	reducer     *running[groups]
	partitioner partitioning
	reader      *reading
)

// Go does not run the main function of a library.
//
//go:linkname programMain main.main
func programMain()

// start makes the instance's task, and gives work the module and the name of the job to run.
func start(config, configCount, tracing uint32, work func(module *Module, name string) error) error {
	task = newTask(sandbox{}, takeConfig(config, configCount), tracing != 0)
	release()
	return task.call(func() error {
		if programMain(); offered == nil {
			failWith("call the Main method of a mrhost.Job there", "func main offers no job")
		}
		return work(offered, askString(hostJobName))
	})
}

func setUp(config, configCount, tracing uint32, work func(job *Job) error) uint32 {
	return replyDone(start(config, configCount, tracing, func(module *Module, name string) error {
		return work(need(module.job(name), "job of that name"))
	}))
}

func need[T any](part *T, what string) *T {
	if part == nil {
		failWith("let func main offer the same jobs each time", "the module has no %s", what)
	}
	return part
}

func reply(words ...uint32) uint32 {
	copy(answer.words[:], words)
	return uint32(uintptr(unsafe.Pointer(&answer)))
}

// messageOf also survives an error whose own method panics, as that of a nil pointer may.
func messageOf(err error) list {
	var message string
	if failure := guard(func() error { message = err.Error(); return nil }); failure != nil {
		message = failure.Error()
	}
	return lendString(message)
}

// replyDone gives a result whose error is a string.
func replyDone(err error) uint32 {
	if err == nil {
		return reply(0)
	}
	message := messageOf(err)
	return reply(1, message.address, message.length)
}

// replyWorked gives a result whose error names a record.
func replyWorked(err error) uint32 {
	if err == nil {
		return reply(0)
	}
	message := messageOf(err)
	return reply(1, uint32(task.at), message.address, message.length)
}

//go:wasmexport mrhost:job/driver@1.0.0#defaults
func exportDefaults(config, configCount uint32) uint32 {
	var settings [][2]string
	err := start(config, configCount, 0, func(module *Module, name string) (err error) {
		settings, err = module.settings(task, name)
		return err
	})
	if err != nil {
		return replyDone(err)
	}
	var flat []list
	for _, setting := range settings {
		flat = append(flat, lendString(setting[0]), lendString(setting[1]))
	}
	return reply(0, lend(flat).address, uint32(len(settings)))
}

//go:wasmexport mrhost:job/typed-mapper@1.0.0#setup
func exportMapperSetup(_, _, config, configCount, tracing uint32) uint32 {
	return setUp(config, configCount, tracing, func(job *Job) error {
		chosen := job.Mapper
		if len(job.Inputs) > 0 {
			chosen = job.mapperFor(task.InputName())
		}
		mapper = need(chosen, "mapper for this input").start(task)
		return mapper.setup()
	})
}

//go:wasmexport mrhost:job/typed-mapper@1.0.0#map
func exportMap(length, keys, keyCount, values, valueCount uint32) uint32 {
	batch := takePairs(length, keys, keyCount, values, valueCount)
	release()
	return replyWorked(task.call(func() error { return mapper.work(batch) }))
}

//go:wasmexport mrhost:job/typed-mapper@1.0.0#cleanup
func exportMapperCleanup() uint32 {
	return replyDone(task.call(mapper.cleanup))
}

//go:wasmexport mrhost:job/typed-reducer@1.0.0#setup
func exportReducerSetup(_, _, config, configCount, tracing uint32) uint32 {
	return setUp(config, configCount, tracing, func(job *Job) error {
		reducer = need(job.Reducer, "reducer").start(task)
		return reducer.setup()
	})
}

//go:wasmexport mrhost:job/typed-reducer@1.0.0#reduce
func exportReduce(grouped, groupedCount, ends, endCount, length, keys, keyCount, values, valueCount uint32) uint32 {
	items := takePairs(length, keys, keyCount, values, valueCount)
	batch := groups{takeFields(grouped, groupedCount), take[uint32](ends, endCount), items}
	release()
	return replyWorked(task.call(func() error { return reducer.work(batch) }))
}

//go:wasmexport mrhost:job/typed-reducer@1.0.0#cleanup
func exportReducerCleanup() uint32 {
	return replyDone(task.call(reducer.cleanup))
}

//go:wasmexport mrhost:job/typed-combiner@1.0.0#setup
func exportCombinerSetup(_, _, config, configCount, tracing uint32) uint32 {
	return setUp(config, configCount, tracing, func(job *Job) error {
		reducer = need(job.Combiner, "combiner").start(task)
		return reducer.setup()
	})
}

//go:wasmexport mrhost:job/typed-combiner@1.0.0#combine
func exportCombine(grouped, groupedCount, ends, endCount, length, keys, keyCount, values, valueCount uint32) uint32 {
	return exportReduce(grouped, groupedCount, ends, endCount, length, keys, keyCount, values, valueCount)
}

//go:wasmexport mrhost:job/typed-combiner@1.0.0#cleanup
func exportCombinerCleanup() uint32 {
	return exportReducerCleanup()
}

//go:wasmexport mrhost:job/typed-partitioner@1.0.0#setup
func exportPartitionerSetup(_, _, config, configCount, tracing uint32) uint32 {
	return setUp(config, configCount, tracing, func(job *Job) error {
		partitioner = need(job.Partitioner, "partitioner").start(task)
		return nil
	})
}

//go:wasmexport mrhost:job/typed-partitioner@1.0.0#partition
func exportPartition(keys, keyCount, length, partitions uint32) uint32 {
	columns := takeFields(keys, keyCount)
	release()
	var numbers []uint32
	err := task.call(func() (err error) {
		numbers, err = partitioner(columns, int(length), int(partitions))
		return err
	})
	if err != nil {
		return replyWorked(err)
	}
	return reply(0, lend(numbers).address, length)
}

//go:wasmexport mrhost:job/reader@1.0.0#open
func exportOpen(_, _, config, configCount, tracing uint32, start, length int64, canSeek uint32, size int64) uint32 {
	if canSeek == 0 {
		size = -1
	}
	file := newFile(sandbox{}, start, start+min(length, math.MaxInt64-start), size)
	return setUp(config, configCount, tracing, func(job *Job) error {
		reader = need(job.Reader, "reader").open(task, file)
		return nil
	})
}

//go:wasmexport mrhost:job/reader@1.0.0#next
func exportNext() uint32 {
	release()
	// The result's payload is aligned to 8 bytes, so it starts at the third word.
	batch, ok := reader.next()
	switch {
	case ok:
		keys, values, offsets := lendFields(batch.keys), lendFields(batch.values), lend(batch.offsets)
		return reply(0, 0, 1, uint32(batch.length), keys.address, keys.length, values.address, values.length,
			offsets.address, offsets.length)
	case reader.err != nil:
		offset, message := reader.file.Position(), messageOf(reader.err)
		return reply(1, 0, uint32(offset), uint32(offset>>32), message.address, message.length)
	}
	return reply(0, 0, 0)
}
