package record_test

import (
	"fmt"
	"testing"

	"github.com/maintainer/maintainer/internal/deltalog/record"
)

func firstWord(dst, value []byte) []byte { return append(dst, value[:len(value)-len(" and more")]...) }

func TestAShortenedLeafKeepsStepWithTheOthers(t *testing.T) {
	// There are more batches than are read ahead, so their memory is used again.
	rows := make([]row, 150_000)
	for i := range rows {
		rows[i] = row{"a", fmt.Sprintf(`{"n":%d,"s":"%d and more"}`, i, i)}
		if i%7 == 0 {
			rows[i] = row{"a", fmt.Sprintf(`{"n":%d}`, i)}
		}
	}
	file := open(t, write(t, rows...))
	number, text := file.Schema.Root.Child("a").Child("n"), file.Schema.Root.Child("a").Child("s")

	reader := record.NewReader(file, number, text)
	stop := reader.ReadShortened(t.Context(), text, firstWord)
	defer stop()
	count := 0
	eachRow(t, reader, func() {
		n, got := reader.Int(number), reader.Bytes(text)
		if isNull := n%7 == 0; isNull != (got == nil) || !isNull && string(got) != fmt.Sprint(n) {
			t.Fatalf("row %d has %q", n, got)
		}
		count++
	})
	if count != len(rows) {
		t.Errorf("%d of %d rows were read", count, len(rows))
	}

	abandoned := record.NewReader(file, number, text)
	abandoned.ReadShortened(t.Context(), text, firstWord)()
	if _, err := abandoned.Next(); err == nil {
		t.Error("a reader that was stopped still gives rows")
	}
}
