package delta

import (
	"fmt"
	"testing"
)

func TestTheSameChangeInTwoFilesDoesNotCancelOut(t *testing.T) {
	for name, change := range map[string]func(a *FileAction, file int){
		"row commit version 0 became null": func(a *FileAction, _ int) { a.DefaultRowCommitVersion = Null },
		"row commit version 0 became 1":    func(a *FileAction, _ int) { a.DefaultRowCommitVersion = 1 },
		"base row id 0 became null":        func(a *FileAction, _ int) { a.BaseRowID = Null },
		"both became null":                 func(a *FileAction, _ int) { a.BaseRowID, a.DefaultRowCommitVersion = Null, Null },
		"sizes changed":                    func(a *FileAction, file int) { a.Size += int64(2*file - 1) },
	} {
		const rounds = 20_000
		unnoticed := 0
		for round := range rounds {
			var sound, damaged digest
			for file := range 2 {
				a := FileAction{Path: fmt.Append(nil, round, "-", file), Size: 100}
				sound.add(&a, keyOf(a.Path, nil))
				change(&a, file)
				damaged.add(&a, keyOf(a.Path, nil))
			}
			if sound == damaged {
				unnoticed++
			}
		}
		if unnoticed > 0 {
			t.Errorf("%s: unnoticed in %d of %d", name, unnoticed, rounds)
		}
	}
}
