package pass

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/invalid"
	"github.com/maintainer/maintainer/internal/stores"
	"github.com/maintainer/maintainer/policies"
	"github.com/maintainer/maintainer/storage"
)

func storeConfig(access policies.Access) stores.Config {
	return stores.Config{
		Endpoint: access.Endpoint, Region: access.Region, Profile: access.Profile, RoleARN: access.Role,
		Account: access.Account, Encryption: access.Encryption, KMSKey: access.KMSKey,
	}
}

// OpenStore opens a folder that need not be a table, as the policy's `stores` say.
func OpenStore(ctx context.Context, location string, settings policies.Settings) (storage.Store, error) {
	access, _ := settings.AccessTo(location)
	return stores.Open(ctx, location, storeConfig(access))
}

func openTable(ctx context.Context, registered policies.Table) (*delta.Table, error) {
	policy, location := registered.Settings.Stated(), registered.Location
	config := storeConfig(policy.Access)
	if lock := policy.DynamoDB; policy.Commit == policies.DynamoDB && stores.IsS3(location) {
		config.DynamoDB = &stores.DynamoDB{Table: lock.Table, Scheme: lock.Scheme, Endpoint: lock.Endpoint, Region: lock.Region}
	}
	if err := stores.Check(location); err != nil {
		return nil, invalid.Mark(err)
	}
	store, err := stores.Open(ctx, location, config)
	if err != nil {
		return nil, err
	}
	table := delta.New(store)
	table.OpenElsewhere = func(folder string) (storage.Store, error) {
		access, listed := registered.Settings.AccessTo(folder)
		// A log must not be able to make us read local files, or send our credentials to a host of its choice.
		if !listed && cloudOf(folder) != cloudOf(store.Location()) {
			return nil, fmt.Errorf("it lies in %s, on another kind of store than its table; "+
				"add that place to `stores` in the policy to allow reading it", folder)
		}
		if !listed {
			access = policy.Access
		}
		return stores.Open(ctx, folder, storeConfig(access))
	}
	return table, nil
}

// cloudOf is equal for two locations that the same service holds. An Azure
// location names its service's domain.
func cloudOf(location string) string {
	scheme, rest, _ := strings.Cut(strings.ToLower(location), "://")
	authority, _, _ := strings.Cut(rest, "/")
	switch _, host, _ := strings.Cut(authority, "@"); {
	case scheme == "s3a":
		return "s3"
	case scheme != "az" && scheme != "abfs" && scheme != "abfss":
		return scheme
	case host == "":
		return "azure core.windows.net"
	default:
		labels := strings.SplitN(host, ".", 3) // account, dfs or blob, domain
		return "azure " + labels[len(labels)-1]
	}
}

// mayCommit refuses unless our commits and the other writers' exclude each
// other. Only on S3 does that depend on how they are set up.
func (v *visit) mayCommit(ctx context.Context, state *delta.State, policy policies.Policy) error {
	if !stores.IsS3(v.table.Store.Location()) || policy.Commit == policies.DynamoDB || v.cleared {
		return nil
	}
	if policy.Commit == policies.Exclusive {
		if open, _ := policy.Window.Open(v.table.Clock.Now().In(policy.Zone)); !open {
			return fmt.Errorf("%w: `commit: exclusive` is promised only inside the window %q; wait for it, "+
				"or pass --commit exclusive if nobody else writes now", delta.ErrRefused, policy.Window)
		}
		return nil
	}
	writers, err := WritersOf(ctx, state, func(*delta.Commit, Writer) {})
	if err != nil {
		return err
	}
	if policy.Commit == "" {
		return fmt.Errorf(noMode, delta.ErrRefused, writers)
	}
	if unsafe := writers.Unconditional(policy.AcceptWriters); len(unsafe) > 0 {
		return fmt.Errorf(unsafeWriters, delta.ErrRefused, unsafe, strings.Join(unsafe.Families(), ","))
	}
	if v.dryRun {
		return nil
	}
	if err = stores.ProbeConditionalPut(ctx, v.table.Store); errors.Is(err, stores.ErrNoConditionalPut) {
		err = fmt.Errorf("%w: %w; use `commit: dynamodb` or `commit: exclusive`", delta.ErrRefused, err)
	}
	v.cleared = err == nil
	return err
}

const noMode = `%w: on S3 the commit mode is never guessed, since a wrong one can lose a writer's data.
Choose one with --commit, or with ` + "`commit`" + ` in the policy:
  conditional  every writer sends If-None-Match, as delta-rs and Trino do
  dynamodb     every writer takes the lock of Spark's S3DynamoDBLogStore
  exclusive    nobody else writes while we run
Writers in the table's history: %s`

const unsafeWriters = `%w: conditional commits are safe only if every writer uses them, and the history shows %s,
which may overwrite a commit. Use --commit dynamodb or exclusive; or, if they do send
conditions or have stopped for good, vouch for them with --accept-writers %s (accept_writers in a policy)`
