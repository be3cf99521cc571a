// Package parquet reads and writes Parquet one leaf column at a time, as typed
// pages. It never assembles a row.
//
// It stands on parquet-go's format, encoding and compress packages, and not on
// its Reader and Writer: those box and hash every value, and several of their
// paths change data or statistics silently (INT96 and decimal conversions,
// missing lists, NaN bounds).
//
// It reads every standard encoding and both page versions. It writes what
// every engine reads: V1 pages, PLAIN or dictionary values, RLE levels and
// three-level lists, with page checksums and page indexes. A Style may also
// allow two of the delta encodings.
package parquet
