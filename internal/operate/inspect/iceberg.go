package inspect

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/maintainer/maintainer/internal/deltalog/writers"
	"github.com/maintainer/maintainer/internal/formats/iceformat"
	"github.com/maintainer/maintainer/internal/iceberg/deletes"
	"github.com/maintainer/maintainer/internal/iceberg/expire"
	"github.com/maintainer/maintainer/internal/iceberg/icefiles"
	"github.com/maintainer/maintainer/internal/iceberg/icetable"
	"github.com/maintainer/maintainer/internal/iceberg/manifests"
	"github.com/maintainer/maintainer/internal/iceberg/merge"
	"github.com/maintainer/maintainer/internal/iceberg/metadata"
	"github.com/maintainer/maintainer/internal/iceberg/retention"
	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/operate/history/icehistory"
	"github.com/maintainer/maintainer/internal/store/address"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/internal/table/skipping"
	"github.com/maintainer/maintainer/planner"
	"github.com/maintainer/maintainer/policies"
)

// recentSnapshots is how far back writers and their habits are looked for.
const recentSnapshots = 100

// An icebergInspection is the work on an Iceberg table.
type icebergInspection struct {
	*inspection

	// state is the table at the inspected snapshot.
	latest *icetable.State
	state  *icetable.State
	files  *icefiles.Snapshot

	// These are empty unless a pass could run their jobs.
	manifestPlan merge.Plan
	expiryPlan   expire.Plan
}

func (i *icebergInspection) run(ctx context.Context, opened *icetable.Table, admit func(int64) error) error {
	i.format = i
	if err := i.load(ctx, opened, admit); err != nil {
		return err
	}
	i.describeMetadata()
	i.describeSpecs()
	i.describeWriters()
	// Planning may count deleted rows, so it comes before the figures.
	if err := i.planRewrites(ctx); err != nil {
		return err
	}
	i.describeFiles()
	i.describeDeletes()
	i.describeOtherFiles()
	if i.isPresent() {
		i.planHousekeeping(ctx)
		i.describeStanding(ctx)
		i.describeVacuum(ctx)
	}
	if err := i.describeColumns(ctx, skipping.NewSample(i.files, i.Health.Files, i.Health.Bytes)); err != nil {
		return err
	}
	i.describeQueries(ctx, nil)
	// A warning may have swallowed an interrupt.
	return ctx.Err()
}

func (i *icebergInspection) load(ctx context.Context, opened *icetable.Table, admit func(int64) error) (err error) {
	i.now = opened.Clock.Now()
	i.latest, err = opened.Load(ctx)
	if err != nil {
		return err
	}
	snapshot, err := icehistory.Find(i.latest, i.AsOf, i.registered.Settings.Stated().Zone)
	if err != nil {
		return err
	}
	i.state = i.latest
	if snapshot != i.latest.Current() {
		i.state = &icetable.State{Metadata: i.latest.At(snapshot), Table: opened, Pointer: i.latest.Pointer}
	}
	if err := admit(icefiles.MemoryToLoad(i.state)); err != nil {
		return err
	}
	i.files, err = icefiles.Load(ctx, i.state)
	if err != nil {
		return err
	}
	i.Warnings = slices.Concat(opened.Caveats, i.files.Warnings())
	i.begin(i.files, i.latest.Version(), func() (policies.Policy, error) { return i.registered.Settings.ResolveIceberg(i.state.Properties) })
	if err := i.latest.CheckChange(); err != nil {
		for _, job := range jobs.Upkeep {
			i.refuse(job, err)
		}
		i.Withheld = cmp.Or(i.Withheld, "every job refuses the table")
	}
	return nil
}

func (i *icebergInspection) describeMetadata() {
	m := i.latest.Metadata
	i.Iceberg = &Iceberg{
		FormatVersion: m.FormatVersion,
		MetadataFile:  address.Redact(i.latest.Pointer.Location),
		GCEnabled:     retention.AllowsDeletes(m.Properties),
		Snapshots:     len(m.Snapshots),
		Manifests:     len(i.files.Manifests()),
		Refs:          []Ref{},
	}
	if len(m.Snapshots) > 0 {
		oldest := slices.MinFunc(m.Snapshots, func(a, b *metadata.Snapshot) int { return cmp.Compare(a.TimestampMs, b.TimestampMs) })
		i.Iceberg.OldestSnapshot = icehistory.TimeOf(oldest.TimestampMs)
	}
	for _, name := range slices.Sorted(maps.Keys(m.Refs)) {
		i.Iceberg.Refs = append(i.Iceberg.Refs, Ref{Name: name, Type: m.Refs[name].Type, Version: m.Refs[name].SnapshotID})
	}
	i.Protocol = Protocol{ReaderVersion: m.FormatVersion, WriterVersion: m.FormatVersion, Features: []string{}}
	i.Log = Log{Commits: int64(len(m.Snapshots)), Bytes: int64(len(m.JSON()))}
	for _, manifest := range i.files.Manifests() {
		i.Log.Bytes += manifest.Length()
	}
}

func (i *icebergInspection) describeSpecs() {
	files := map[int]int64{}
	for _, manifest := range i.files.Manifests() {
		if manifest.ManifestContent() == iceberg.ManifestContentData {
			files[int(manifest.PartitionSpecID())] += manifests.LiveCount(manifest)
		}
	}
	for _, written := range i.latest.Specs {
		spec := Spec{ID: written.ID, Fields: []string{}, Default: written.ID == i.latest.DefaultSpecID, Files: files[written.ID]}
		for _, field := range written.Fields {
			if field.Transform != "void" {
				spec.Fields = append(spec.Fields, i.spell(field))
			}
		}
		i.Iceberg.Specs = append(i.Iceberg.Specs, spec)
	}
}

// spell gives a partition field as in day(ts), and the identity of a column as its name alone.
func (i *icebergInspection) spell(field metadata.SpecField) string {
	column := field.Name
	if columns := i.latest.SchemaWith(field.SourceID); columns != nil {
		column, _ = columns.FindColumnName(field.SourceID)
	}
	if field.Transform == "identity" {
		return column
	}
	return fmt.Sprintf("%s(%s)", field.Transform, column)
}

func (i *icebergInspection) describeWriters() {
	i.habits.now = i.now
	i.Writers = writers.Writers{}
	ancestry := i.state.Ancestry(i.state.Current())
	for _, snapshot := range ancestry[:min(len(ancestry), recentSnapshots)] {
		i.habits.noteSnapshot(snapshot)
		engine, family := icehistory.EngineOf(snapshot)
		engine = cmp.Or(engine, "an engine that gives no name")
		n := slices.IndexFunc(i.Writers, func(known writers.Writer) bool { return known.Engine == engine })
		if n < 0 {
			n = len(i.Writers)
			i.Writers = append(i.Writers, writers.Writer{Engine: engine, Family: cmp.Or(family, "unknown")})
		}
		i.Writers[n].Commits++
	}
}

func (i *icebergInspection) describeDeletes() {
	found := i.Iceberg
	kinds := map[deletes.Kind]*DeleteFiles{
		deletes.Positions: &found.PositionDeletes,
		deletes.Equality:  &found.EqualityDeletes,
		deletes.Vector:    &found.Vectors,
	}
	for _, file := range i.files.DeleteFiles() {
		kinds[file.Kind].add(file.Size)
		kinds[file.Kind].Records += file.Records
	}
	found.DanglingDeletes = i.files.SpentDeleteFiles()
}

// describeOtherFiles adds the files that no rewrite takes to the figures, and takes back a count of rows that is not exact.
func (i *icebergInspection) describeOtherFiles() {
	found := i.Iceberg
	stored, _ := storedRows(i.files.Files())
	for _, other := range i.files.OtherFiles() {
		found.OtherFiles.add(other.Size)
		i.Health.AddFile(other.Size)
		i.Clustering.UnclusteredBytes += other.Size
		stored += other.Rows
	}
	found.RowsAtMost = stored - i.Health.DeletedRows
	i.Rows = new(found.RowsAtMost)
	mayHaveMoreDeletes := func(file *table.File) bool { return table.PossibleDeletes(file) != file.DeletedRows() }
	if i.files.OtherFilesWithDeletes() > 0 || slices.ContainsFunc(i.files.Files(), mayHaveMoreDeletes) {
		i.Rows = nil
	}
}

func (i *icebergInspection) sortedElsewhere(context.Context) (map[*table.File]*planner.ForeignSort, error) {
	return iceformat.SortedByWriters(i.files, i.policy), nil
}
