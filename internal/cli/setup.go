package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/lmittmann/tint"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/maintainer/maintainer/compact"
	"github.com/maintainer/maintainer/internal/observe/audit"
	"github.com/maintainer/maintainer/internal/store/access"
	"github.com/maintainer/maintainer/internal/text/invalid"
	"github.com/maintainer/maintainer/internal/text/printable"
	"github.com/maintainer/maintainer/internal/text/units"
	"github.com/maintainer/maintainer/policies"
)

const (
	formatText = "text"
	formatJSON = "json"
	formatCSV  = "csv"

	maxThreads = 1024

	// assumedMemoryBytes stands in where the system does not say how much memory it has.
	assumedMemoryBytes = 4 * units.GiB

	// maxMemoryBytes keeps a container's "no limit" from overflowing the sums.
	maxMemoryBytes = 1 << 50

	// readsPolicyOnly marks a command that may run where the policy's folders are not.
	readsPolicyOnly = "reads-policy-only"

	// writesCSV marks a command whose --output may also be csv.
	writesCSV = "writes-csv"
)

type commonFlags struct {
	config    string
	catalog   string
	output    string
	logLevel  string
	logFormat string
	memory    string
	spillDir  string
	threads   int

	// These override the policy keys of the same names.
	verify        string
	commit        string
	acceptWriters string
}

func (f *commonFlags) register(flags *pflag.FlagSet) {
	flags.StringVarP(&f.config, "config", "c", "", "policy `file`, or a folder of them; a TABLE may then be a name in it")
	flags.StringVar(&f.catalog, "catalog", "", "the `catalog` in which TABLE is a name: glue, unity=URL, hive=thrift://HOST:PORT, iceberg-rest=URL, iceberg-sql=URI, or one in the policy")
	flags.StringVarP(&f.output, "output", "o", formatText, "`format` of the results: text or json")
	flags.StringVar(&f.logLevel, "log-level", "info", "least `level` to log: debug, info, warn or error")
	flags.StringVar(&f.logFormat, "log-format", formatText, "`format` of the logs: text or json")
	flags.StringVar(&f.memory, "memory", "", "memory budget, a `size` such as 1GiB (default: 3/4 of the container's or machine's)")
	flags.StringVar(&f.spillDir, "spill-dir", "", "`folder` for what a sort cannot keep in memory (default: the temporary folder)")
	flags.IntVar(&f.threads, "threads", 0, "`number` of threads (default: all cores)")
	flags.StringVar(&f.verify, "verify", "", "`check` of new files: counts, or checksum to read them back (default: counts)")
	flags.StringVar(&f.commit, "commit", "", "commit `mode` on S3: conditional, dynamodb or exclusive")
	flags.StringVar(&f.acceptWriters, "accept-writers", "", "`engines` that you vouch for as fitting the commit mode, such as spark,unknown")
}

func (f *commonFlags) apply(settings policies.Settings) (_ policies.Settings, err error) {
	overrides := []struct{ flag, key, value string }{
		{"verify", "verify", f.verify},
		{"commit", "commit", f.commit},
		{"accept-writers", "accept_writers", f.acceptWriters},
	}
	for _, override := range overrides {
		if override.value == "" {
			continue
		}
		settings, err = settings.With(override.key, override.value)
		if err != nil {
			return settings, fmt.Errorf("--%s: %w", override.flag, err)
		}
	}
	return settings, nil
}

// override puts the common flags on top of a table's settings.
func (f *commonFlags) override(table policies.Table) policies.Table {
	// This cannot fail, since validate has tried the same values.
	table.Settings, _ = f.apply(table.Settings)
	return table
}

// validate checks the flags that need no policy, and puts the formats in lower case.
func (f *commonFlags) validate(allowsCSV bool) error {
	f.output = strings.ToLower(f.output)
	f.logFormat = strings.ToLower(f.logFormat)
	if err := errors.Join(checkOutput(f.output, allowsCSV), checkFormat("--log-format", f.logFormat)); err != nil {
		return err
	}
	if f.threads < 0 || f.threads > maxThreads {
		return fmt.Errorf("--threads: %d is not from 1 to %d", f.threads, maxThreads)
	}
	_, err := f.apply(policies.Settings{})
	return err
}

func checkOutput(format string, allowsCSV bool) error {
	if !allowsCSV {
		return checkFormat("--output", format)
	}
	if !slices.Contains([]string{formatText, formatJSON, formatCSV}, format) {
		return fmt.Errorf("--output: %q is not one of text, json and csv", format)
	}
	return nil
}

func checkFormat(flag, format string) error {
	if format != formatText && format != formatJSON {
		return fmt.Errorf("%s: %q is neither text nor json", flag, format)
	}
	return nil
}

// variableOf names the environment variable that stands for a common flag.
func variableOf(flag string) string {
	return "MAINTAINER_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// fillFromEnvironment sets each common flag that was not given from its variable.
func fillFromEnvironment(flags *pflag.FlagSet) error {
	var errs []error
	flags.VisitAll(func(flag *pflag.Flag) {
		variable := variableOf(flag.Name)
		value := os.Getenv(variable)
		if value == "" || flag.Changed {
			return
		}
		if err := flag.Value.Set(value); err != nil {
			errs = append(errs, fmt.Errorf("%s: %q is not a valid value", variable, value))
		}
	})
	return errors.Join(errs...)
}

// setUp runs before every command.
func (a *app) setUp(command *cobra.Command) error {
	if err := fillFromEnvironment(command.Root().PersistentFlags()); err != nil {
		return err
	}
	if err := a.flags.validate(command.Annotations[writesCSV] != ""); err != nil {
		return err
	}
	if err := a.setUpLogs(); err != nil {
		return err
	}
	a.onlyReads = onlyReads(command)
	a.onlyAdds = slices.Contains(addingCommands, command.Name())
	a.makesPasses = command.Name() == "run" || command.Name() == "serve"
	if command.Annotations[readsPolicyOnly] != "" {
		return a.readPolicy()
	}
	if err := a.loadPolicy(command.Context()); err != nil {
		return err
	}
	if a.flags.threads > 0 {
		runtime.GOMAXPROCS(a.flags.threads)
	}
	tuneCollector(a.limits.MemoryBytes, paceOf(command.Name()))
	return nil
}

func (a *app) setUpLogs() error {
	var level slog.Level
	name := a.flags.logLevel
	if strings.EqualFold(name, "warning") {
		name = "warn"
	}
	if err := level.UnmarshalText([]byte(name)); err != nil {
		return fmt.Errorf("--log-level: %q is not one of debug, info, warn and error", a.flags.logLevel)
	}
	if a.flags.logFormat == formatJSON {
		slog.SetDefault(slog.New(slog.NewJSONHandler(a.stderr, &slog.HandlerOptions{Level: level})))
		return nil
	}
	options := &tint.Options{Level: level, TimeFormat: time.RFC3339, NoColor: !hasColour(a.stderr), ReplaceAttr: asText}
	if isTerminal(a.stderr) {
		options.TimeFormat = time.TimeOnly
		a.runner.NewBar = a.newBar
	}
	slog.SetDefault(slog.New(tint.NewTextHandler(a.stderr, options)))
	return nil
}

// asText spells out control characters, which the log's handler would pass on to the terminal.
func asText(_ []string, attr slog.Attr) slog.Attr {
	_, isError := attr.Value.Any().(error)
	if isError || attr.Value.Kind() == slog.KindString {
		attr.Value = slog.StringValue(printable.Line(attr.Value.String()))
	}
	return attr
}

func (a *app) readPolicy() (err error) {
	a.config = new(policies.Config)
	if a.flags.config != "" {
		a.config, err = policies.Load(a.flags.config)
	}
	if err != nil || a.flags.catalog == "" {
		return err
	}
	chosen, err := a.config.InCatalogs().Choose(a.flags.catalog)
	if err != nil {
		return fmt.Errorf("--catalog: %w", err)
	}
	a.chosenCatalog = &chosen
	return nil
}

// loadPolicy reads the policy, and gives the runner its resources, its audit log and its hooks.
func (a *app) loadPolicy(ctx context.Context) (err error) {
	if err := a.readPolicy(); err != nil {
		return err
	}
	a.limits = a.config.Limits
	a.limits.MemoryBytes, err = a.memoryBudget()
	if err != nil {
		return err
	}
	spillDir := cmp.Or(a.flags.spillDir, a.limits.SpillDir)
	if spillDir != "" && !isFolder(spillDir) {
		return invalid.Mark(fmt.Errorf("the spill folder %s is not there; create it, or name another", spillDir))
	}
	a.runner.Resources = compact.Options{Threads: a.flags.threads, MemoryBytes: a.limits.MemoryBytes, SpillDir: spillDir}
	a.runner.PolicyHash = a.config.Hash
	a.runner.Queries = a.querySources(a.config.Queries)
	a.runner.Audit, err = a.openAuditLog(ctx)
	if err != nil {
		return err
	}
	a.runner.Notifier = a.newNotifier(ctx)
	return nil
}

// memoryBudget comes from the flag, the policy, or the container's or machine's memory, in that order.
func (a *app) memoryBudget() (int64, error) {
	if a.flags.memory != "" {
		budget, err := units.ParseMemory(a.flags.memory)
		if err != nil {
			return 0, fmt.Errorf("--memory: %w", err)
		}
		return budget, nil
	}
	if budget := a.config.Limits.MemoryBytes; budget != 0 {
		return budget, nil
	}
	available, err := memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)()
	if err != nil || available == 0 {
		available = assumedMemoryBytes
	}
	return int64(min(available, maxMemoryBytes) / 4 * 3), nil
}

// openAuditLog returns nil if the policy asks for none.
func (a *app) openAuditLog(ctx context.Context) (*audit.Log, error) {
	if a.config.AuditPath == "" {
		return nil, nil
	}
	folder := a.config.At(a.config.AuditPath)
	store, err := access.OpenStore(ctx, folder.Location, folder.Settings)
	if err != nil {
		return nil, invalid.Mark(fmt.Errorf("audit.path: %w", err))
	}
	return &audit.Log{Store: store, Identity: folder.ID(), PolicyHash: a.config.Hash}, nil
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
