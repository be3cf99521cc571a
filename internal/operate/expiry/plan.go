package expiry

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/maintainer/maintainer/internal/rewrite"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/internal/table/age"
	"github.com/maintainer/maintainer/internal/table/schema"
	"github.com/maintainer/maintainer/policies"
)

// filesAtOnce is how many files are searched side by side. The engine's threads limit the decoding.
const filesAtOnce = 4

// A Plan says which rows of one version expire.
type Plan struct {
	Limit *age.Limit

	// Whole are the files all of whose live rows expire, and Cuts those of which some do.
	Whole []*table.File
	Cuts  []Cut

	// wholeRows counts the live rows of the Whole files, and isExact says whether the table tells them all.
	wholeRows int64
	isExact   bool

	// share is that of the table's live rows which expire.
	share float64

	// unreached are the files that may hold old rows, and that we cannot read.
	unreached []string

	misfits misfits
}

// A Cut is a file that has rows on both sides of the limit.
type Cut struct {
	File       *table.File
	StoredRows int64

	// Expired are the live rows that expire. Deleted has those, and the rows that were deleted before.
	Expired, Deleted *roaring.Bitmap
}

// IsExact is false where the table does not count the rows of some file, so that Rows is an estimate.
func (p *Plan) IsExact() bool { return p.isExact }

// Rows counts the rows that expire.
func (p *Plan) Rows() int64 {
	rows := p.wholeRows
	for _, cut := range p.Cuts {
		rows += int64(cut.Expired.GetCardinality())
	}
	return rows
}

// IsEmpty reports that no row expires.
func (p *Plan) IsEmpty() bool { return len(p.Whole)+len(p.Cuts) == 0 }

// misfits are the values that are no time in the rule's format.
type misfits struct {
	unfit, swapped string

	// hasFit means that some other value is one.
	hasFit bool
}

func (m *misfits) note(class age.Class, spell func() string) {
	switch {
	case class == age.Unfit && m.unfit == "":
		m.unfit = strconv.Quote(spell())
	case class == age.Swapped && m.swapped == "":
		m.swapped = strconv.Quote(spell())
	case class == age.Old || class == age.Young:
		m.hasFit = true
	}
}

func (m *misfits) add(more misfits) {
	m.unfit = cmp.Or(m.unfit, more.unfit)
	m.swapped = cmp.Or(m.swapped, more.swapped)
	m.hasFit = m.hasFit || more.hasFit
}

// A search is the old rows of one data file, whichever of its rows are deleted.
type search struct {
	old        *roaring.Bitmap
	storedRows int64
	misfits    misfits
}

// A planner keeps what it has learnt of each file, so that a plan after a lost race looks only at the new ones.
type planner struct {
	table     Table
	resources rewrite.Options

	// definition is what the rest was learnt under.
	definition string
	verdicts   map[*table.File]age.Verdict
	searches   map[string]*search
	cuts       map[*table.File]Cut
	misfits    misfits
}

func (p *planner) plan(ctx context.Context, limit *age.Limit, policy policies.Policy) (*Plan, error) {
	if definition := p.table.Definition(); p.verdicts == nil || definition != p.definition {
		*p = planner{
			table:      p.table,
			resources:  p.resources,
			definition: definition,
			verdicts:   map[*table.File]age.Verdict{},
			searches:   map[string]*search{},
			cuts:       map[*table.File]Cut{},
		}
	}
	readable := p.table.Snapshot().Files()
	others := p.table.OtherFiles()
	all := slices.Concat(readable, others)
	if err := p.judge(ctx, limit, all); err != nil {
		return nil, err
	}
	if err := p.readUndecided(ctx, limit, policy, readable); err != nil {
		return nil, err
	}

	plan := p.planFor(limit, all)
	return plan, p.checkListedOnce(plan, all)
}

// planFor takes files that have been judged, and read where they must be.
func (p *planner) planFor(limit *age.Limit, files []*table.File) *Plan {
	plan := &Plan{Limit: limit, isExact: true, misfits: p.misfits}
	var measure measure
	for _, file := range files {
		cut, wasRead := p.cuts[file]
		switch {
		case wasRead:
			plan.addCut(cut)
			measure.addRead(cut)
			continue
		case p.verdicts[file] == age.Goes:
			plan.addWhole(file)
		case p.verdicts[file] == age.MustBeRead:
			plan.unreached = append(plan.unreached, p.table.Snapshot().FileName(file.Path()))
		}
		measure.addUnread(file, p.verdicts[file] == age.Goes)
	}
	plan.share = measure.share()
	return plan
}

// checkListedOnce is needed since a commit names a file by its path, and so cannot tell two entries of one apart.
func (p *planner) checkListedOnce(plan *Plan, all []*table.File) error {
	entries := map[string]int{}
	for _, file := range plan.files() {
		entries[file.Path()] = 0
	}
	for _, file := range all {
		count, isPlanned := entries[file.Path()]
		if count > 0 {
			return fmt.Errorf("no row was deleted: the table lists %s as live twice, which its format forbids", p.table.Snapshot().FileName(file.Path()))
		}
		if isPlanned {
			entries[file.Path()] = 1
		}
	}
	return nil
}

// files are those that the plan changes.
func (p *Plan) files() []*table.File { return slices.Concat(p.Whole, filesOf(p.Cuts)) }

func filesOf(cuts []Cut) []*table.File {
	files := make([]*table.File, len(cuts))
	for i, cut := range cuts {
		files[i] = cut.File
	}
	return files
}

func (p *Plan) addWhole(file *table.File) {
	p.Whole = append(p.Whole, file)
	rows, isCounted := liveRowsOf(file)
	p.wholeRows += rows
	p.isExact = p.isExact && isCounted && table.PossibleDeletes(file) == file.DeletedRows()
}

func (p *Plan) addCut(cut Cut) {
	switch {
	case cut.Expired.IsEmpty():
	case int64(cut.Deleted.GetCardinality()) == cut.StoredRows:
		p.Whole = append(p.Whole, cut.File)
		p.wholeRows += int64(cut.Expired.GetCardinality())
	default:
		p.Cuts = append(p.Cuts, cut)
	}
}

// judge gives each new file the verdict of its partition, or else of its bounds.
func (p *planner) judge(ctx context.Context, limit *age.Limit, files []*table.File) error {
	columns, err := p.table.Snapshot().Schema()
	if err != nil {
		return err
	}
	isPartition := slices.ContainsFunc(columns.Partitions, func(f *schema.Field) bool {
		return !columns.HasHiddenPartitions && f.Path() == limit.Field.Path()
	})
	ofPartition := map[*schema.Partition]age.Verdict{}
	unjudged := map[string]*table.File{}
	for _, file := range files {
		if _, isJudged := p.verdicts[file]; isJudged {
			continue
		}
		if !isPartition {
			unjudged[file.Path()] = file
			p.verdicts[file] = age.MustBeRead
			continue
		}
		partition := file.Partition()
		if _, isKnown := ofPartition[partition]; !isKnown {
			ofPartition[partition] = p.judgePartition(limit, limit.Field.PartitionValue(partition))
		}
		p.verdicts[file] = ofPartition[partition]
	}
	if len(unjudged) == 0 {
		return nil
	}
	return p.table.ReadRecords(ctx, limit, unjudged, func(file *table.File, record Record) {
		p.verdicts[file] = p.judgeRecord(limit, record)
	})
}

func (p *planner) judgePartition(limit *age.Limit, text *string) age.Verdict {
	if text == nil {
		return age.Stays
	}
	return p.judgeOneValue(limit.ClassifyText(*text), *text)
}

func (p *planner) judgeRecord(limit *age.Limit, record Record) age.Verdict {
	if record.Value != nil {
		return p.judgeOneValue(limit.Classify(record.Value), limit.Spell(record.Value))
	}
	for _, bounds := range record.Bounds {
		if verdict := limit.Judge(bounds); verdict != age.MustBeRead {
			p.misfits.hasFit = p.misfits.hasFit || !bounds.HasOnlyNulls
			return verdict
		}
	}
	return age.MustBeRead
}

func (p *planner) judgeOneValue(class age.Class, text string) age.Verdict {
	// Hive's name for null gets into the records of a converted table.
	if text == "" || text == "__HIVE_DEFAULT_PARTITION__" {
		return age.Stays
	}
	p.misfits.note(class, func() string { return text })
	if class == age.Old {
		return age.Goes
	}
	return age.Stays
}
