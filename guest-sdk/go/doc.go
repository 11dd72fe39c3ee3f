// Package mrhost is for writing the mappers, reducers and other parts of an mrhost job.
//
// A job is a main package, which `mrhost build` makes into a WebAssembly component:
//
//	func countWords(ctx *mrhost.Context[string, int], offset int64, line string) error {
//		for word := range mrhost.Words(line) {
//			ctx.Write(word, 1)
//		}
//		return nil
//	}
//
//	func main() {
//		mrhost.Job{
//			Mapper:   mrhost.Map(countWords),
//			Defaults: mrhost.Defaults{"reducer": "sum"},
//		}.Main()
//	}
//
// # Types
//
// A key or a value is a string, a []byte, a bool, a number, a [time.Time], a [Date], a [Timestamp],
// a [Decimal] or [None], or a pointer, slice, map or struct of those. A nil pointer is null.
//
// A struct's exported fields have their own names, or those of tags such as `mrhost:"user_id"`. The
// tag `mrhost:"-"` leaves a field out. A struct that embeds [Tuple] has positions, and no names.
//
// # Tests
//
// [Test] runs one role in `go test`.
package mrhost
