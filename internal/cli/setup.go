package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/lmittmann/tint"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/maintainer/maintainer/internal/units"
	"github.com/maintainer/maintainer/policies"
)

const (
	formatText = "text"
	formatJSON = "json"

	maxThreads = 1024

	// gcPercent trades a little time for much less memory: the heap is mostly
	// large buffers, which cost the collector nothing to scan.
	gcPercent = 25
)

type commonFlags struct {
	config    string
	output    string
	logLevel  string
	logFormat string
	memory    string
	spillDir  string
	threads   int

	verify, commit, acceptWriters string
}

func (f *commonFlags) register(flags *pflag.FlagSet) {
	flags.StringVarP(&f.config, "config", "c", "", "policy `file`; a TABLE may then be a name in it")
	flags.StringVarP(&f.output, "output", "o", formatText, "`format` of the results: text or json")
	flags.StringVar(&f.logLevel, "log-level", "info", "least `level` to log: debug, info, warn or error")
	flags.StringVar(&f.logFormat, "log-format", formatText, "`format` of the logs: text or json")
	flags.StringVar(&f.memory, "memory", "", "memory budget, a `size` such as 1GiB (default: 3/4 of the container's limit)")
	flags.StringVar(&f.spillDir, "spill-dir", "", "`folder` for what a sort cannot keep in memory (default: the temporary folder)")
	flags.IntVar(&f.threads, "threads", 0, "`number` of threads (default: all cores)")
	flags.StringVar(&f.verify, "verify", "", "`check` of new files: counts, or checksum to read them back (default: counts)")
	flags.StringVar(&f.commit, "commit", "", "commit `mode` on S3: conditional, dynamodb or exclusive")
	flags.StringVar(&f.acceptWriters, "accept-writers", "", "`engines` that you vouch for in conditional mode, such as spark,unknown")
}

// override puts the common flags on top of a table's settings.
func (f *commonFlags) override(table policies.Table) (_ policies.Table, err error) {
	settings := []struct{ flag, key, value string }{
		{"verify", "verify", f.verify}, {"commit", "commit", f.commit}, {"accept-writers", "accept_writers", f.acceptWriters},
	}
	for _, s := range settings {
		if s.value == "" {
			continue
		}
		if table.Settings, err = table.Settings.With(s.key, s.value); err != nil {
			return table, fmt.Errorf("--%s: %w", s.flag, err)
		}
	}
	return table, nil
}

// fromEnvironment fills each common flag that was not given from its variable.
func fromEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		name := "MAINTAINER_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		if value := os.Getenv(name); value != "" && !flag.Changed && flag.Value.Set(value) != nil {
			err = errors.Join(err, fmt.Errorf("%s: %q is not a valid value", name, value))
		}
	})
	return err
}

func (a *app) setUp(command *cobra.Command) error {
	f := &a.flags
	if err := fromEnvironment(command.Root().PersistentFlags()); err != nil {
		return err
	}
	for name, value := range map[string]*string{"--output": &f.output, "--log-format": &f.logFormat} {
		if *value = strings.ToLower(*value); *value != formatText && *value != formatJSON {
			return fmt.Errorf("%s: %q is neither text nor json", name, *value)
		}
	}
	if err := a.setUpLogs(); err != nil {
		return err
	}
	a.config = new(policies.Config)
	if f.config != "" {
		var err error
		if a.config, err = policies.Load(f.config); err != nil {
			return err
		}
	}
	return a.setUpResources()
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

func hasColour(w io.Writer) bool { return isTerminal(w) && os.Getenv("NO_COLOR") == "" }

func (a *app) setUpLogs() error {
	var level slog.Level
	if level.UnmarshalText([]byte(strings.Replace(strings.ToLower(a.flags.logLevel), "warning", "warn", 1))) != nil {
		return fmt.Errorf("--log-level: %q is not one of debug, info, warn and error", a.flags.logLevel)
	}
	if a.flags.logFormat == formatJSON {
		slog.SetDefault(slog.New(slog.NewJSONHandler(a.stderr, &slog.HandlerOptions{Level: level})))
		return nil
	}
	options := &tint.Options{Level: level, TimeFormat: time.RFC3339, NoColor: !hasColour(a.stderr)}
	if isTerminal(a.stderr) {
		options.TimeFormat, a.runner.NewBar = time.TimeOnly, a.newBar
	}
	slog.SetDefault(slog.New(tint.NewTextHandler(a.stderr, options)))
	return nil
}

func (a *app) setUpResources() error {
	threads, memory := a.flags.threads, a.config.MemoryBytes
	if threads < 0 || threads > maxThreads {
		return fmt.Errorf("--threads: %d is not from 1 to %d", threads, maxThreads)
	}
	if a.flags.memory != "" {
		var err error
		if memory, err = units.ParseMemory(a.flags.memory); err != nil {
			return fmt.Errorf("--memory: %w", err)
		}
	}
	if memory == 0 {
		limit, _ := memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)()
		memory = int64(cmp.Or(min(limit, 1<<50), 4*units.GiB) / 4 * 3)
	}
	if threads > 0 {
		runtime.GOMAXPROCS(threads)
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(memory)
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	if dir := cmp.Or(a.flags.spillDir, a.config.SpillDir); dir != "" {
		if info, err := os.Stat(dir); err != nil || !info.IsDir() {
			return policies.Invalid(fmt.Errorf("the spill folder %s is not there; create it, or name another", dir))
		}
		a.runner.Resources.SpillDir = dir
	}
	a.runner.Resources.Threads, a.runner.Resources.MemoryBytes = threads, memory
	return nil
}
