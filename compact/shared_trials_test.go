package compact_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	reference "github.com/parquet-go/parquet-go"

	"github.com/maintainer/maintainer/compact"
	"github.com/maintainer/maintainer/internal/testutil/tabletest"
	"github.com/maintainer/maintainer/planner"
	"github.com/maintainer/maintainer/policies"
)

type twoTexts struct {
	X string `parquet:"x,plain,zstd"`
	Y string `parquet:"y,plain,zstd"`
}

// bytesOfLast compacts partitions of equal size. In "a" x is a token and y a message, and in "b" it is the other way round.
func bytesOfLast(t *testing.T, parts ...string) (in, out int64) {
	table := tabletest.New(t, tabletest.Options{Partitioned: true, Fields: []tabletest.Object{tabletest.Field("x", "string"), tabletest.Field("y", "string")}})
	for _, part := range parts {
		random := rand.New(rand.NewPCG(1, 1))
		for range 6 {
			rows := make([]twoTexts, 1000)
			for i := range rows {
				token := fmt.Sprintf("%016x%016x", random.Uint64(), random.Uint64())
				message := fmt.Sprint(random.IntN(1e6), ` {"level":"info","service":"checkout","message":"the order was accepted","region":"eu-west-1"}`)
				rows[i] = twoTexts{token, message}
				if part == "b" {
					rows[i] = twoTexts{message, token}
				}
			}
			var data bytes.Buffer
			tabletest.Must(t, reference.Write(&data, rows))
			if part == "b" {
				in += int64(data.Len())
			}
			table.Commit(table.Adopt(part, data.Bytes(), nil).Action())
		}
	}
	plan, err := planner.Compact(planner.Request{Snapshot: table.Snapshot(), Policy: policies.Settings{}.Stated()})
	tabletest.Must(t, err)
	_, err = compact.Run(t.Context(), plan, compact.Options{Threads: 1, MemoryBytes: 32 << 20})
	tabletest.Must(t, err)
	for _, file := range table.Snapshot().Files {
		if bytes.Contains([]byte(file.Path()), []byte("part=b")) {
			out += file.Size()
		}
	}
	return in, out
}

func TestAPartitionIsNoLargerForComingAfterAnother(t *testing.T) {
	in, alone := bytesOfLast(t, "b")
	_, after := bytesOfLast(t, "a", "a2", "a3", "b")
	if after > alone*11/10 {
		t.Errorf("%d bytes became %d alone, and %d after other partitions", in, alone, after)
	}
}
