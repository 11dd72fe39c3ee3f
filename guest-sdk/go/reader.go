package mrhost

import (
	"bufio"
	"errors"
	"io"
	"iter"
	"unsafe"
)

// A Reader is made by [Read].
type Reader struct {
	start func(*Task, *File) (out *output, read func() error)
}

// Read makes a reader, which turns a file into the mapper's records. f reads the file and writes
// each record. In a job whose defaults say "splittable", it writes only those that start from
// [File.Start] up to [File.End].
func Read[K, V any](f func(ctx *Context[K, V], file *File) error) *Reader {
	return &Reader{func(task *Task, file *File) (*output, func() error) {
		ctx := newContext[K, V](task)
		return ctx.out, func() error { return f(ctx, file) }
	}}
}

// File is the input of a reader, already decompressed. It is at Start when the reader gets it.
type File struct {
	*bufio.Reader
	// Start and End are the offsets of the split. A reader may go past End to finish a record.
	Start, End int64
	// Size is the file's length, or -1 if it cannot seek.
	Size   int64
	source *counted
}

// counted knows the offset of its next byte.
type counted struct {
	io.ReadSeeker
	offset int64
}

func (c *counted) Read(buffer []byte) (int, error) {
	count, err := c.ReadSeeker.Read(buffer)
	c.offset += int64(count)
	return count, err
}

func newFile(source io.ReadSeeker, start, end, size int64) *File {
	counted := &counted{source, start}
	return &File{bufio.NewReaderSize(counted, 64<<10), start, end, size, counted}
}

// Position returns the offset of the next byte.
func (f *File) Position() int64 {
	return f.source.offset - int64(f.Buffered())
}

// Seek implements [io.Seeker].
func (f *File) Seek(offset int64, whence int) (int64, error) {
	switch whence {
	case io.SeekCurrent:
		offset += f.Position()
	case io.SeekEnd:
		offset += f.Size
	}
	ahead := offset - f.Position()
	switch {
	case f.Size < 0:
		return 0, errors.New("this file cannot seek, since it is compressed or a stream")
	case offset < 0:
		return 0, errors.New("cannot seek to before the file's start")
	case 0 <= ahead && ahead <= int64(f.Buffered()):
		// Reading these bytes again would count against the job's limits.
		_, err := f.Discard(int(ahead))
		return offset, err
	}
	f.source.offset = offset
	f.Reset(f.source)
	return f.source.Seek(offset, io.SeekStart)
}

// records are a reader's batch, with the offset that it had reached before each record.
type records struct {
	pairs
	offsets []uint64
}

// reading is a reader that runs as a coroutine, since it pushes records and the host pulls them.
type reading struct {
	file *File
	// next gives a batch that lasts until the next call. After the last, err says how it ended.
	next func() (records, bool)
	err  error
}

func (r *Reader) open(task *Task, file *File) *reading {
	out, read := r.start(task, file)
	state := &reading{file: file}
	state.next, _ = iter.Pull(func(yield func(records) bool) {
		var offsets []uint64
		reached, putValue := file.Start, out.values.put
		// Each record must pass through put, which notes its offset.
		out.isTally = false
		out.values.put = func(source unsafe.Pointer) int {
			offsets = append(offsets, uint64(reached))
			reached = file.Position()
			// A batch also ends after about 32 KiB of the file, however little is made of that.
			if reached-int64(offsets[0]) >= batchBytes/2 {
				return putValue(source) + batchBytes
			}
			return putValue(source)
		}
		out.send = func(batch pairs) {
			task.report()
			yield(records{batch, offsets})
			offsets = offsets[:0]
		}
		var failure error
		state.err = task.call(func() error {
			// The records before an error are given first, so that the earliest fault is reported.
			failure = read()
			return nil
		})
		if state.err == nil {
			state.err = failure
		}
	})
	return state
}
