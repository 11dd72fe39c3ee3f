package mrhost

import (
	"fmt"
	"path"
	"runtime"
	"strings"
)

// A fault is a failure that this package finds. It is thrown as a panic, to pass through iterators
// and decoders that have no error to return, and is shown with no stack.
type fault string

func (f fault) Error() string { return string(f) }

// fail is for a bad record, which --skip-bad-records may set aside.
func fail(format string, args ...any) {
	panic(fault(fmt.Sprintf(format, args...)))
}

// failWith is for a mistake in the job's code. The host sees that by the line of help.
func failWith(help, format string, args ...any) {
	panic(fault(fmt.Sprintf(format, args...) + "\nhelp: " + help))
}

// guard returns the error of work, or its panic as an error that has the job's own lines.
func guard(work func() error) (err error) {
	defer func() {
		switch thrown := recover().(type) {
		case nil:
		case fault:
			err = thrown
		default:
			err = fmt.Errorf("panic: %v%s", thrown, stack())
		}
	}()
	return work()
}

// stack returns the calls that led to the current panic, without Go's runtime and this package.
func stack() string {
	const shown = 12
	callers := make([]uintptr, 100)
	frames := runtime.CallersFrames(callers[:runtime.Callers(0, callers)])
	_, here, _, _ := runtime.Caller(0)
	var lines []string
	for more := true; more && len(lines) < shown; {
		var frame runtime.Frame
		if frame, more = frames.Next(); frame.Function == "mrhost.guard" {
			break
		}
		// The name does not tell, since an inlined function's closures are named after its caller.
		isOurs := path.Dir(frame.File) == path.Dir(here) && !strings.HasSuffix(frame.File, "_test.go")
		if !isOurs && !strings.HasPrefix(frame.Function, "runtime.") {
			lines = append(lines, fmt.Sprintf("\n  at %s (%s:%d)", frame.Function, frame.File, frame.Line))
		}
	}
	return strings.Join(lines, "")
}
