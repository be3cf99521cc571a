package policies

import (
	"fmt"
	"slices"
	"time"

	"github.com/maintainer/maintainer/internal/text/units"
)

// lakeKeys are the settings of the whole process.
var lakeKeys = keyList[Config]{
	newKey("limits.memory", unset(memory, "3/4 of the container's or machine's"), func(c *Config) *int64 { return &c.Limits.MemoryBytes },
		"One memory budget for all tables"),
	newKey("limits.tables_at_once", unset(atLeast(1), "2"), func(c *Config) *int { return &c.Limits.TablesAtOnce },
		"How many tables are worked on side by side"),
	newKey("limits.run_time", durationLimit, func(c *Config) *time.Duration { return &c.Limits.RunTime },
		"A pass stops after this long, and commits what is finished"),
	newKey("limits.rewrite_per_run", sizeLimit, func(c *Config) *int64 { return &c.Limits.RewriteBytes },
		"The most bytes that a pass rewrites, over all tables"),
	newKey("limits.spill_dir", unset(text, "the temporary folder"), func(c *Config) *string { return &c.Limits.SpillDir },
		"Where sorts and equality deletes spill"),
	newKey("audit.path", text, func(c *Config) *string { return &c.AuditPath },
		"A folder, on any store, in which each job leaves JSON lines"),
	newKey("prices.storage_gib_month", price, func(c *Config) *float64 { return &c.Prices.StorageGiBMonth },
		"What it costs to store a GiB for a month. `report` and the status page estimate money from the prices"),
	newKey("prices.per_1000_requests", price, func(c *Config) *float64 { return &c.Prices.Per1000Requests },
		"What 1,000 requests to an object store cost, on average"),
	newKey("prices.compute_hour", price, func(c *Config) *float64 { return &c.Prices.ComputeHour },
		"What an hour of one job costs"),
	newKey("prices.currency", text, func(c *Config) *string { return &c.Prices.Currency },
		"What to write after an amount, such as `USD`"),
	newKey("queries", locations, func(c *Config) *[]string { return &c.Queries },
		"Files or folders, on any store, of Spark event logs, SQL text or query history, to cluster tables by"),
}

// keys are the settings that `defaults` and a table's entry can hold.
var keys = keyList[Policy]{
	newKey("preset", oneOf(presetNames...), func(p *Policy) *string { return &p.Preset },
		"Settings that suit one kind of table"),
	newKey("mode", oneOf(Apply, PlanOnly, Off), func(p *Policy) *Mode { return &p.Mode },
		"Whether a pass does the work, only plans it, or leaves the table alone"),
	newKey("schedule", schedule, func(p *Policy) *Schedule { return &p.Schedule },
		"When `serve` makes a pass: five cron fields, `@daily` or `@every 5m`"),
	newKey("timezone", zone, func(p *Policy) **time.Location { return &p.Zone },
		"The zone of `schedule`, `window` and the dates that `expire` reads, such as `Europe/Berlin`"),
	newKey("window", window, func(p *Policy) *Window { return &p.Window },
		"When rewrites may run, such as `Mon-Fri 01:00-05:00; Sat,Sun`. None commits after the end"),
	newKey("priority", integer, func(p *Policy) *int { return &p.Priority },
		"Higher goes first when time or bytes are short"),
	newKey("writer_quiet", duration, func(p *Policy) *time.Duration { return &p.WriterQuiet },
		"A pass stays out of a partition for this long after an UPDATE, DELETE or MERGE read it, "+
			"since a rewrite there would fail the next one. Appends do not count"),
	newKey("max_defer", duration, func(p *Policy) *time.Duration { return &p.MaxDefer },
		"The longest that work waits for writers, or behind other tables"),
	newKey("verify", oneOf(VerifyCounts, VerifyChecksum), func(p *Policy) *Verification { return &p.Verify },
		"`checksum` reads new files back before the commit"),
	newKey("shard_by", shardBy, func(p *Policy) *bool { return &p.ShardByPartition },
		"`partition` spreads the table's rewrites over all shards"),
	uniFormKey(),
	newKey("uniform_to", uniFormTarget, func(p *Policy) *string { return &p.uniForm.to },
		"The Iceberg entry that `uniform: publish` keeps, as `CATALOG:NAME`. A table that Unity manages needs none"),

	newKey("commit", oneOf(Conditional, DynamoDB, Exclusive), func(p *Policy) *CommitMode { return &p.Commit },
		"How commits exclude each other on S3"),
	newKey("accept_writers", names, func(p *Policy) *[]string { return &p.AcceptWriters },
		"The engines that you vouch for as fitting the commit mode"),
	newKey("dynamodb.table", unset(text, "delta_log"), func(p *Policy) *string { return &p.DynamoDB.Table },
		"The lock table"),
	newKey("dynamodb.scheme", unset(oneOf("s3", "s3a"), "as in the policy"), func(p *Policy) *string { return &p.DynamoDB.Scheme },
		"How Spark spells the table's path"),
	newKey("dynamodb.endpoint", endpoint, func(p *Policy) *string { return &p.DynamoDB.Endpoint },
		"The URL of DynamoDB"),
	newKey("dynamodb.region", unset(text, "the store's"), func(p *Policy) *string { return &p.DynamoDB.Region },
		"The lock table's region"),

	newKey("compact.enabled", boolean, func(p *Policy) *bool { return &p.Compact.Enabled },
		"Whether a pass merges small files"),
	newKey("compact.target_size", fileSize, func(p *Policy) *int64 { return &p.Compact.TargetBytes },
		"The size of new files. A table can set it as `delta.targetFileSize` or `write.target-file-size-bytes`. For Iceberg the default is 512 MiB"),
	smallBelow,
	newKey("compact.min_files", atLeast(2), func(p *Policy) *int { return &p.Compact.MinFiles },
		"How many small files make a merge worthwhile in a pass"),
	newKey("compact.where", where, func(p *Policy) *string { return &p.Compact.Where },
		"The partitions to compact or cluster, such as `day >= current_date - 7`"),
	newKey("compact.every", duration, func(p *Policy) *time.Duration { return &p.Compact.Every },
		"The least time between two compactions"),
	newKey("compact.compression", compression, func(p *Policy) *string { return &p.Compact.Compression },
		"The codec of new files. A table can set it as `delta.parquet.compression.codec` or `write.parquet.compression-codec`. Uncompressed inputs give Snappy"),
	newKey("compact.effort", unset(oneOf("fast", "balanced", "smallest"), "balanced"), func(p *Policy) *string { return &p.Compact.Effort },
		"How much time goes into small files. `smallest` may use the delta encodings, which old readers lack, and reorder the rows inside a file"),
	newKey("compact.bloom_filter", names, func(p *Policy) *[]string { return &p.Compact.BloomFilter },
		"Columns that get Parquet bloom filters"),
	newKey("compact.outdated", boolean, func(p *Policy) *bool { return &p.Compact.Outdated },
		"Whether files are also rewritten that are over twice the target size, or lack the codec or the bloom filters"),

	newKey("zorder.enabled", boolean, func(p *Policy) *bool { return &p.ZOrder.Enabled },
		"Whether a pass clusters"),
	newKey("zorder.by", columns, func(p *Policy) *[]string { return &p.ZOrder.By },
		"One to eight columns. Clustering then takes the place of compaction whenever it is due"),
	newKey("zorder.auto", boolean, func(p *Policy) *bool { return &p.ZOrder.Auto },
		"Whether the columns and weights are chosen from the table's queries. Declared ones always win"),
	newKey("zorder.curve", unset(oneOf("zorder", "hilbert", "linear"), "zorder"), func(p *Policy) *string { return &p.ZOrder.Curve },
		"The order of the rows. A table with clustering keys gets `hilbert` by default"),
	newKey("zorder.weights", weights, func(p *Policy) *[]int { return &p.ZOrder.Weights },
		"Each column's share of the curve, as whole numbers such as `[3, 1]`"),
	newKey("zorder.cube_size", fileSize, func(p *Policy) *int64 { return &p.ZOrder.CubeBytes },
		"The most that is sorted and committed together"),
	newKey("zorder.every", duration, func(p *Policy) *time.Duration { return &p.ZOrder.Every },
		"The least time between two clusterings"),

	newKey("expire.enabled", boolean, func(p *Policy) *bool { return &p.Expire.Enabled },
		"Whether a pass deletes the rows that `expire.after` says are old"),
	newKey("expire.column", text, func(p *Policy) *string { return &p.Expire.Column },
		"The column that dates a row. Only a table's entry can set it"),
	newKey("expire.after", durationLimit, func(p *Policy) *time.Duration { return &p.Expire.After },
		"Rows that are older than this are deleted. Only a table's entry can set it"),
	newKey("expire.format", ageFormat, func(p *Policy) *string { return &p.Expire.Format },
		"How a column of text or numbers spells a time, such as `yyyyMMdd` or `epoch_millis`"),
	newKey("expire.max_share", share, func(p *Policy) *float64 { return &p.Expire.MaxShare },
		"Fail instead of deleting more than this share of the rows at once"),
	newKey("expire.every", duration, func(p *Policy) *time.Duration { return &p.Expire.Every },
		"The least time between two expiries"),

	newKey("purge.deleted_ratio", share, func(p *Policy) *float64 { return &p.Purge.DeletedRatio },
		"A file with this share of its rows deleted is rewritten, even alone"),
	newKey("purge.erase_within", durationLimit, func(p *Policy) *time.Duration { return &p.Purge.EraseWithin },
		"Deleted rows and dropped columns are physically gone within this time"),
	newKey("purge.erase_log", boolean, func(p *Policy) *bool { return &p.Purge.EraseLog },
		"Whether `purge.erase_within` also covers the deleted values in the log"),

	newKey("checkpoint.enabled", boolean, func(p *Policy) *bool { return &p.Checkpoint.Enabled },
		"Whether a pass checkpoints and cleans the log"),
	newKey("checkpoint.every", atLeast(1), func(p *Policy) *int { return &p.Checkpoint.Every },
		"Commits, or in Iceberg small manifests, that make the next checkpoint due. A table can set it as `delta.checkpointInterval`"),
	newKey("checkpoint.clean_log", boolean, func(p *Policy) *bool { return &p.Checkpoint.CleanLog },
		"Whether a pass deletes expired log entries, subject to `delta.enableExpiredLogCleanup`, and expires Iceberg snapshots"),
	newKey("checkpoint.retain_log", period, func(p *Policy) **time.Duration { return &p.Checkpoint.RetainLog.Period },
		"How long versions stay in the log, and Iceberg snapshots in the table"),

	newKey("vacuum.enabled", boolean, func(p *Policy) *bool { return &p.Vacuum.Enabled },
		"Whether a pass deletes files past the retention"),
	newKey("vacuum.every", duration, func(p *Policy) *time.Duration { return &p.Vacuum.Every },
		"How often to vacuum"),
	newKey("vacuum.full_every", duration, func(p *Policy) *time.Duration { return &p.Vacuum.FullEvery },
		"How often to vacuum by listing the table"),
	newKey("vacuum.retain", period, func(p *Policy) **time.Duration { return &p.Vacuum.Retain.Period },
		"How long removed files stay"),
	newKey("vacuum.allow_short_retention", boolean, func(p *Policy) *bool { return &p.Vacuum.Retain.AllowShort },
		"Lets `vacuum.retain` be shorter than the table's own"),
	keepVersions(),
	newKey("vacuum.max_delete", sizeLimit, func(p *Policy) *int64 { return &p.Vacuum.MaxDeleteBytes },
		"Fail instead of deleting more bytes than this at once"),
}

var smallBelow = key[Policy]{
	name:  "compact.small_below",
	about: "Which files are small: a share of the target, or a size",
	form:  share.form,
	parse: func(text string) (func(*Policy), error) {
		if share, err := units.ParseShare(text); err == nil && share > 0 {
			return func(p *Policy) { p.Compact.smallShare = share }, nil
		}
		size, err := parseTarget(plainDigits(text))
		if err != nil {
			err = fmt.Errorf("%q is neither a share of the target size, such as 75%%, nor a size, such as 32MiB", text)
		}
		return func(p *Policy) {
			p.Compact.smallShare = 0
			p.Compact.SmallBytes = size
		}, err
	},
	show: func(p *Policy) string {
		if p.Compact.smallShare > 0 {
			return showShare(p.Compact.smallShare)
		}
		return units.Size(p.Compact.SmallBytes)
	},
}

// keepVersions is a key whose layers add up, so that none lets go of a version that another keeps.
func keepVersions() key[Policy] {
	k := newKey("vacuum.keep_versions", versions, func(p *Policy) *[]int64 { return &p.Vacuum.KeepVersions },
		"Versions, by number or snapshot id, that vacuum and log clean-up leave readable for good")
	k.parse = func(text string) (func(*Policy), error) {
		more, err := parseVersions(text)
		return func(p *Policy) {
			all := slices.Concat(p.Vacuum.KeepVersions, more)
			slices.Sort(all)
			p.Vacuum.KeepVersions = slices.Compact(all)
		}, err
	}
	return k
}
