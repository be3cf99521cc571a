package deltatable

import (
	"errors"
	"fmt"
	"strings"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/table"
)

const shreddingProperty = "delta.enableVariantShredding"

// FileRules says what the table's features and properties ask of a new file.
func (s State) FileRules() (table.FileRules, error) {
	if err := s.checkWritable(); err != nil {
		return table.FileRules{}, err
	}
	metadata := &s.state.Metadata
	pageVersion, _ := metadata.Property("delta.parquet.format.version")
	rowID, _ := metadata.Property("delta.rowTracking.materializedRowIdColumnName")
	rowVersion, _ := metadata.Property("delta.rowTracking.materializedRowCommitVersionColumnName")
	rules := table.FileRules{
		StoresPartitionColumns: storesPartitionColumns(s.state),
		OnlyV1Pages:            strings.HasPrefix(pageVersion, "1"),
		AllowsDeltaEncodings:   strings.HasPrefix(pageVersion, "2"),
		RandomFolders:          metadata.Flag("delta.randomizeFilePrefixes", false),
		AllowsShredding:        s.state.Active("variantShredding", shreddingProperty),
		ShreddingSetting:       shreddingProperty,
		HiddenColumns:          []string{"_change_type", "__is_cdc", rowID, rowVersion},
	}
	if s.state.Active("rowTracking", "delta.enableRowTracking") {
		if rowID == "" || rowVersion == "" {
			return table.FileRules{}, errors.New("rowTracking is enabled, but the table names no columns to keep row ids in")
		}
		rules.RowIDColumn = rowID
		rules.RowVersionColumn = rowVersion
	}
	return rules, nil
}

func (s State) checkWritable() error {
	provider := s.state.Metadata.Format.Provider
	if provider != "" && !strings.EqualFold(provider, "parquet") {
		return fmt.Errorf("the table's files are in the format %q, not Parquet", provider)
	}
	columns, err := s.Schema()
	if err != nil {
		return err
	}
	if columns.Ambiguous {
		return errors.New("delta.columnMapping.mode is set, but the protocol lacks the feature columnMapping, " +
			"so engines disagree on what the files hold; add that feature to the table")
	}
	return nil
}

func storesPartitionColumns(state *delta.State) bool {
	return state.Active("icebergCompatV1", "delta.enableIcebergCompatV1") ||
		keepsIcebergCompatV2(state) ||
		state.Protocol.Has("materializePartitionColumns") ||
		state.Metadata.Flag("delta.writePartitionColumnsToParquet", false)
}

func keepsIcebergCompatV2(state *delta.State) bool {
	return state.Active("icebergCompatV2", "delta.enableIcebergCompatV2")
}

// Definition changes whenever a file's values may have to be read in another way.
func (s State) Definition() string {
	metadata := &s.state.Metadata
	mapping, _ := metadata.Property("delta.columnMapping.mode")
	tracksRows := s.state.Active("rowTracking", "delta.enableRowTracking")
	return fmt.Sprint(metadata.ID, metadata.SchemaString, metadata.PartitionColumns, mapping, tracksRows)
}
