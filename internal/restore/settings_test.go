package restore

import (
	"fmt"
	"strings"
	"testing"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/tabletest"
)

func TestTheProtocolOnlyRises(t *testing.T) {
	legacy := func(reader, writer int) delta.Protocol {
		return delta.Protocol{MinReaderVersion: reader, MinWriterVersion: writer}
	}
	listed := func(reader int, readers, writers string) delta.Protocol {
		return delta.Protocol{MinReaderVersion: reader, MinWriterVersion: 7, ReaderFeatures: strings.Fields(readers), WriterFeatures: strings.Fields(writers)}
	}
	vectors := listed(3, "deletionVectors", "appendOnly invariants deletionVectors")
	for _, c := range []struct {
		current, target delta.Protocol
		want            string
	}{
		{vectors, legacy(1, 2), "{3 7 [deletionVectors] [appendOnly invariants deletionVectors]}"},
		{legacy(1, 2), listed(1, "", "invariants"), "{1 2 [] []}"},
		{legacy(1, 2), legacy(2, 5), "{2 5 [] []}"},
		{legacy(1, 2), vectors, "{3 7 [deletionVectors] [appendOnly invariants deletionVectors]}"},
		{listed(1, "", "domainMetadata"), listed(2, "", "columnMapping"), "{2 7 [] [domainMetadata columnMapping]}"},
		{vectors, legacy(2, 5), "{3 7 [deletionVectors columnMapping] " +
			"[appendOnly invariants deletionVectors checkConstraints changeDataFeed generatedColumns columnMapping]}"},
		{legacy(1, 6), vectors, "{3 7 [deletionVectors] " +
			"[appendOnly invariants checkConstraints changeDataFeed generatedColumns identityColumns deletionVectors]}"},
	} {
		if got := fmt.Sprint(mergeProtocols(c.current, c.target)); got != c.want {
			t.Errorf("%v with %v is %s", c.current, c.target, got)
		}
	}
}

func TestNoIdentityValueIsGivenTwice(t *testing.T) {
	column := func(name string, step int, mark string) string {
		if mark != "" {
			mark = `,"delta.identity.highWaterMark":` + mark
		}
		return fmt.Sprintf(`{"fields":[{"name":%q,"metadata":{"delta.columnMapping.physicalName":"c",`+
			`"delta.identity.start":1,"delta.identity.step":%d%s}}]}`, name, step, mark)
	}
	for _, c := range []struct {
		step                  int
		current, target, want string
	}{
		{1, "9007199254740993", "5", "9007199254740993"},
		{1, "5", "9", "9"},
		{1, "1", "", "1"},
		{1, "", "4", "4"},
		{-2, "-9", "-3", "-9"},
		{-2, "-3", "-9", "-9"},
		{10, "25", "11", "31"},
		{-10, "-25", "", "-29"},
	} {
		got, err := keepIdentityMarks(column("renamed", c.step, c.current), column("id", c.step, c.target))
		if tabletest.Must(t, err); !sameJSON(got, column("id", c.step, c.want)) {
			t.Errorf("%+v gives %s", c, got)
		}
	}
}
