package mrhost

import (
	"io"
	"unsafe"
)

//go:wasmimport mrhost:job/typed-context@1.0.0 write
func hostWrite(length, keys, keyCount, values, valueCount uint32)

//go:wasmimport mrhost:job/typed-context@1.0.0 write-named
func hostWriteNamed(name, nameLength, length, keys, keyCount, values, valueCount uint32)

//go:wasmimport mrhost:job/typed-context@1.0.0 more-items
func hostMoreItems(result unsafe.Pointer)

//go:wasmimport mrhost:job/context@1.0.0 increment
func hostIncrement(group, groupLength, counter, counterLength uint32, amount int64)

//go:wasmimport mrhost:job/context@1.0.0 status
func hostStatus(message, length uint32)

//go:wasmimport mrhost:job/context@1.0.0 trace
func hostTrace(index uint32)

//go:wasmimport mrhost:job/context@1.0.0 input-path
func hostInputPath(result unsafe.Pointer)

//go:wasmimport mrhost:job/context@1.0.0 input-name
func hostInputName(result unsafe.Pointer)

//go:wasmimport mrhost:job/context@1.0.0 job-name
func hostJobName(result unsafe.Pointer)

//go:wasmimport mrhost:job/context@1.0.0 task-index
func hostTaskIndex() uint32

//go:wasmimport mrhost:job/context@1.0.0 task-count
func hostTaskCount() uint32

//go:wasmimport mrhost:job/context@1.0.0 round
func hostRound() uint32

//go:wasmimport mrhost:job/split-input@1.0.0 read
func hostRead(most uint32, result unsafe.Pointer)

//go:wasmimport mrhost:job/split-input@1.0.0 seek
func hostSeek(offset uint64)

// sandbox is the real host, and the file of a reader there.
type sandbox struct{}

func (sandbox) write(out *output, batch pairs) {
	defer release()
	keys, values := lendFields(batch.keys), lendFields(batch.values)
	if !out.isNamed {
		hostWrite(uint32(batch.length), keys.address, keys.length, values.address, values.length)
		return
	}
	name := lendString(out.name)
	hostWriteNamed(name.address, name.length, uint32(batch.length), keys.address, keys.length, values.address, values.length)
}

func (sandbox) moreItems() (pairs, bool) {
	defer release()
	hostMoreItems(unsafe.Pointer(&answer))
	words := answer.words
	if uint8(words[0]) == 0 {
		return pairs{}, false
	}
	return takePairs(words[1], words[2], words[3], words[4], words[5]), true
}

func (sandbox) increment(group, counter string, amount int64) {
	defer release()
	first, second := lendString(group), lendString(counter)
	hostIncrement(first.address, first.length, second.address, second.length, amount)
}

func (sandbox) status(message string) {
	defer release()
	line := lendString(message)
	hostStatus(line.address, line.length)
}

// askString returns "" for none.
func askString(ask func(result unsafe.Pointer)) string {
	defer release()
	ask(unsafe.Pointer(&answer))
	if uint8(answer.words[0]) == 0 {
		return ""
	}
	return takeString(list{address: answer.words[1], length: answer.words[2]})
}

func (sandbox) trace(index int)   { hostTrace(uint32(index)) }
func (sandbox) inputPath() string { return askString(hostInputPath) }
func (sandbox) inputName() string { return askString(hostInputName) }
func (sandbox) taskIndex() int    { return int(hostTaskIndex()) }
func (sandbox) taskCount() int    { return int(hostTaskCount()) }
func (sandbox) round() int        { return int(hostRound()) }

func (sandbox) Read(buffer []byte) (int, error) {
	defer release()
	hostRead(uint32(min(len(buffer), 1<<20)), unsafe.Pointer(&answer))
	count := copy(buffer, take[byte](answer.words[0], answer.words[1]))
	if count == 0 && len(buffer) > 0 {
		return 0, io.EOF
	}
	return count, nil
}

// Seek takes only offsets from the start, which is all that a [File] gives it.
func (sandbox) Seek(offset int64, _ int) (int64, error) {
	hostSeek(uint64(offset))
	return offset, nil
}
