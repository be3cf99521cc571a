package expiry

import "github.com/maintainer/maintainer/internal/table"

// A measure finds the share of a table that expires: of its live rows, or of its bytes where some file is not counted.
type measure struct {
	rows, expiredRows   float64
	bytes, expiredBytes float64
	lacksCount          bool
}

// liveRowsOf takes 0 for no count, since some converters record it for every file.
func liveRowsOf(file *table.File) (rows int64, isCounted bool) {
	if file.Rows() <= 0 {
		return 0, false
	}
	return file.Rows() - file.DeletedRows(), true
}

func (m *measure) addUnread(file *table.File, goes bool) {
	rows, isCounted := liveRowsOf(file)
	m.lacksCount = m.lacksCount || !isCounted
	m.rows += float64(rows)
	m.bytes += float64(file.Size())
	if goes {
		m.expiredRows += float64(rows)
		m.expiredBytes += float64(file.Size())
	}
}

func (m *measure) addRead(cut Cut) {
	expired := float64(cut.Expired.GetCardinality())
	live := float64(cut.StoredRows) - float64(cut.Deleted.GetCardinality()) + expired
	bytesPerRow := float64(cut.File.Size()) / max(float64(cut.StoredRows), 1)
	m.rows += live
	m.expiredRows += expired
	m.bytes += live * bytesPerRow
	m.expiredBytes += expired * bytesPerRow
}

func (m *measure) share() float64 {
	if m.lacksCount {
		return m.expiredBytes / max(m.bytes, 1)
	}
	return m.expiredRows / max(m.rows, 1)
}
