package delta

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"

	"github.com/maintainer/maintainer/internal/text/jsonscan"
)

// CommitInfo is what we use of a commit's provenance. A field that is missing,
// or has another type, is empty.
type CommitInfo struct {
	Timestamp         int64  `json:"timestamp"`
	InCommitTimestamp int64  `json:"inCommitTimestamp"`
	Operation         string `json:"operation"`
	TxnID             string `json:"txnId"`
	EngineInfo        string `json:"engineInfo"`

	// JSON is the whole action, as it was written.
	JSON string `json:"-"`
}

type sidecar struct {
	Path        string `json:"path"`
	SizeInBytes int64  `json:"sizeInBytes"`
}

// changes holds the actions of a log file that name no data file.
type changes struct {
	info     CommitInfo
	protocol *Protocol
	metadata *Metadata
	txns     []Txn
	domains  []Domain
	sidecars []sidecar

	// count is the number of the actions above.
	count int64

	// memoryForFiles is a guess at what a list of the file's data files would take.
	memoryForFiles int64

	hasAdds, hasRemoves bool
}

func (c *changes) noteFile(isAdd bool) {
	c.hasAdds = c.hasAdds || isAdd
	c.hasRemoves = c.hasRemoves || !isAdd
}

func (c *changes) isOneSided() bool { return !c.hasAdds || !c.hasRemoves }

// add takes in one action. Unknown kinds and fields are no error.
func (c *changes) add(kind string, raw []byte) (err error) {
	if string(raw) == "null" {
		return nil
	}
	c.count++
	switch kind {
	case "commitInfo":
		// Any JSON is legal here.
		_ = json.Unmarshal(raw, &c.info)
		c.info.JSON = string(raw)
	case "protocol":
		c.protocol = new(Protocol)
		err = json.Unmarshal(raw, c.protocol)
	case "metaData":
		c.metadata = new(Metadata)
		err = json.Unmarshal(raw, c.metadata)
	case "txn":
		c.txns, err = appendDecoded(c.txns, raw)
	case "domainMetadata":
		c.domains, err = appendDecoded(c.domains, raw)
	case "sidecar":
		c.sidecars, err = appendDecoded(c.sidecars, raw)
	}
	if err != nil {
		return fmt.Errorf("malformed %s action: %w", kind, err)
	}
	return nil
}

func appendDecoded[T any](list []T, raw []byte) ([]T, error) {
	var item T
	err := json.Unmarshal(raw, &item)
	return append(list, item), err
}

// precede takes in actions that stand earlier in the same file.
func (c *changes) precede(earlier *changes) {
	if c.info == (CommitInfo{}) {
		c.info = earlier.info
	}
	if c.protocol == nil {
		c.protocol = earlier.protocol
	}
	if c.metadata == nil {
		c.metadata = earlier.metadata
	}
	c.txns = append(earlier.txns, c.txns...)
	c.domains = append(earlier.domains, c.domains...)
	c.sidecars = append(earlier.sidecars, c.sidecars...)
	c.count += earlier.count
	c.hasAdds = c.hasAdds || earlier.hasAdds
	c.hasRemoves = c.hasRemoves || earlier.hasRemoves
}

// A block is whole lines of a JSON log file, and the file actions on them.
type block struct {
	buffer  []byte
	files   []FileAction
	keys    []fileKey
	pairs   []Pair
	scanner jsonscan.Scanner
	depth   depth
}

// depth is how much of each file action is read.
type depth int

const (
	onlyKind depth = iota
	allButStats
	allFields
)

func depthFor(want Want) depth {
	if want.hasStats() {
		return allFields
	}
	return allButStats
}

// parse reads lines. With a nil others it checks only the form of the actions that name no data file.
func (b *block) parse(lines []byte, depth depth, others *changes) error {
	b.depth = depth
	b.files = b.files[:0]
	b.pairs = b.pairs[:0]
	b.scanner.Arena = b.scanner.Arena[:0]
	for rest := bytes.TrimPrefix(lines, byteOrderMark); len(rest) > 0; {
		end := actionEnd(rest)
		if end > maxLineBytes {
			return errLongLine
		}
		line := bytes.TrimSpace(rest[:end])
		rest = rest[end:]
		if len(line) == 0 {
			continue
		}
		isAdd := bytes.HasPrefix(line, []byte(`{"add":{`))
		if depth == onlyKind && (isAdd || bytes.HasPrefix(line, []byte(`{"remove":{`))) {
			others.noteFile(isAdd)
			continue
		}
		if err := b.parseLine(line, others); err != nil {
			return fmt.Errorf("the line that begins %.40q: %w", line, err)
		}
	}
	return nil
}

var byteOrderMark = []byte("\ufeff")

// actionEnd returns where the next action begins, or the length of the text.
// An action may be indented over several lines. JSON has a line break between
// "}" and "{" only where one value ends and another begins, so this finds the
// place from anywhere in a file.
func actionEnd(text []byte) int {
	const space = " \t\r\n"
	for at := 0; ; {
		n := bytes.IndexByte(text[at:], '\n')
		if n < 0 {
			return len(text)
		}
		if end := at + n; n > 0 && end+1 < len(text) && text[end-1] == '}' && text[end+1] == '{' {
			// Nearly every line ends so, and needs no trimming.
			return end + 1
		}
		before := bytes.TrimRight(text[:at+n], space)
		after := bytes.TrimLeft(text[at+n:], space)
		at = len(text) - len(after)
		if bytes.HasSuffix(before, []byte("}")) && bytes.HasPrefix(after, []byte("{")) {
			return at
		}
	}
}

func (b *block) parseLine(line []byte, others *changes) error {
	s := &b.scanner
	first := len(b.files)
	s.Reset(line)
	if !s.Object() {
		return errors.New("it is no JSON object")
	}
	for key := s.Key(); key != nil; key = s.Key() {
		switch string(key) {
		case "add":
			b.parseFile(Add)
		case "remove":
			b.parseFile(Remove)
		case "cdc":
			b.parseFile(ChangeData)
		default:
			raw := s.Skip()
			if others != nil && s.Err() == nil {
				if err := others.add(string(key), raw); err != nil {
					return err
				}
			}
		}
	}
	if err := s.End(); err != nil {
		return err
	}
	for i := first; i < len(b.files); i++ {
		if err := b.files[i].validate(); err != nil {
			return err
		}
		if others != nil {
			others.noteFile(b.files[i].Kind == Add)
		}
	}
	return nil
}

func (a *FileAction) validate() error {
	switch {
	case len(a.Path) == 0:
		return errors.New("a file action has no path")
	case a.Kind == Add && a.Size < 0:
		return fmt.Errorf("the add of %s has no size", a.Path)
	case a.DeletionVector != nil && isMalformed(a.DeletionVector):
		return fmt.Errorf("the deletion vector of %s is malformed", a.Path)
	default:
		return nil
	}
}

func isMalformed(v *DeletionVector) bool {
	hasNegativeOffset := v.Offset != nil && *v.Offset < 0
	return v.StorageType == "" || v.SizeInBytes < 0 || v.Cardinality < 0 || hasNegativeOffset
}

func (b *block) parseFile(kind FileKind) {
	s := &b.scanner
	if !s.Object() {
		return
	}
	b.files = append(b.files, newFileAction(kind))
	a := &b.files[len(b.files)-1]
	for key := s.Key(); key != nil; key = s.Key() {
		switch string(key) {
		case "path":
			a.Path = s.String()
		case "partitionValues":
			a.PartitionValues = b.parsePairs()
		case "size":
			a.Size = s.Int(Null)
		case "modificationTime":
			a.ModificationTime = s.Int(Null)
		case "deletionTimestamp":
			a.DeletionTimestamp = s.Int(Null)
		case "dataChange":
			a.DataChange = s.Bool()
		case "extendedFileMetadata":
			a.ExtendedFileMetadata = s.Bool()
		case "stats":
			a.Stats = b.parseStats()
		case "tags":
			a.Tags = b.parsePairs()
		case "deletionVector":
			a.DeletionVector = b.parseVector()
		case "baseRowId":
			a.BaseRowID = s.Int(Null)
		case "defaultRowCommitVersion":
			a.DefaultRowCommitVersion = s.Int(Null)
		case "clusteringProvider":
			a.ClusteringProvider = s.String()
		default:
			s.Skip()
		}
	}
}

func (b *block) parseStats() []byte {
	if b.depth == allFields {
		return b.scanner.Text()
	}
	b.scanner.Skip()
	return nil
}

func (b *block) parsePairs() []Pair {
	s := &b.scanner
	first := len(b.pairs)
	if !s.Object() {
		return nil
	}
	for key := s.Key(); key != nil; key = s.Key() {
		b.pairs = append(b.pairs, Pair{Key: key, Value: s.Text()})
	}
	return pairsFrom(b.pairs, first)
}

// pairsFrom returns the last pairs, and never nil, which would mean null.
func pairsFrom(pairs []Pair, first int) []Pair {
	if first == len(pairs) {
		return []Pair{}
	}
	return pairs[first:len(pairs):len(pairs)]
}

func (b *block) parseVector() *DeletionVector {
	s := &b.scanner
	if !s.Object() {
		return nil
	}
	v := &DeletionVector{SizeInBytes: -1, Cardinality: -1}
	for key := s.Key(); key != nil; key = s.Key() {
		switch string(key) {
		case "storageType":
			v.StorageType = string(s.String())
		case "pathOrInlineDv":
			v.PathOrInlineDv = string(s.String())
		case "offset":
			setOffset(v, s.Int(Null))
		case "sizeInBytes":
			v.SizeInBytes = narrow(s.Int(Null))
		case "cardinality":
			v.Cardinality = s.Int(Null)
		default:
			s.Skip()
		}
	}
	return v
}

func setOffset(v *DeletionVector, offset int64) {
	if offset != Null {
		v.Offset = new(narrow(offset))
	}
}

// narrow gives -1, which fails validation, for what a size or offset cannot be.
func narrow(n int64) int32 {
	if n < 0 || n > math.MaxInt32 {
		return -1
	}
	return int32(n)
}
