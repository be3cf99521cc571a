package table

import "runtime/debug"

// ManyFiles is the number from which a list of files is most of the memory in use.
const ManyFiles = 1_000_000

// FreeMemoryOf ends a step that held something for each of so many files. Left to
// itself, the collector would free that only after the next step had taken its own memory.
func FreeMemoryOf(files int) {
	if files >= ManyFiles {
		// What is free lies in small pieces, which the next step's long lists could not use.
		debug.FreeOSMemory()
	}
}
