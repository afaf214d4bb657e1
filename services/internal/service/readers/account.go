package readers

import (
	"errors"
	"slices"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
)

// What crosses between the two accounts. deploy/nats/evenkeel.conf has the same for other servers.
var (
	lookups = []string{
		"$JS.API.INFO", "$JS.API.STREAM.NAMES", "$JS.API.STREAM.LIST", "$JS.API.STREAM.INFO.*", "$JS.API.STREAM.MSG.GET.*",
		"$JS.API.CONSUMER.INFO.*.*",
	}
	// These work only with a consumer's name. A service's is random, and no reader can list it.
	pulls = []string{"$JS.API.CONSUMER.MSG.NEXT.*.*", "$JS.ACK.>", "$JS.FC.>"}
	gated = []string{"$JS.API.CONSUMER.CREATE.>", "$JS.API.CONSUMER.DURABLE.CREATE.>", "$JS.API.CONSUMER.DELETE.>"}
	// heard are the events as they are published, and what push consumers deliver.
	heard = []string{"evenkeel.>", "_INBOX.>"}
)

// Permissions are a reader's within its own account.
func Permissions() *server.Permissions {
	return &server.Permissions{
		Publish:   &server.SubjectPermission{Allow: slices.Concat(lookups, pulls, gated)},
		Subscribe: &server.SubjectPermission{Allow: heard},
	}
}

// Join lets one account read the logs of another.
func Join(readers, logs *server.Account) error {
	only := []*server.Account{readers}
	var errs []error
	for _, subject := range lookups {
		errs = append(errs, logs.AddServiceExport(subject, only), readers.AddServiceImport(logs, subject, subject))
	}
	for _, subject := range pulls {
		errs = append(errs, logs.AddServiceExportWithResponse(subject, server.Streamed, only), readers.AddServiceImport(logs, subject, subject))
	}
	for _, subject := range gated {
		gate := strings.Replace(subject, apiPrefix, gatePrefix, 1)
		errs = append(errs, logs.AddServiceExport(gate, only), readers.AddServiceImport(logs, subject, gate))
	}
	for _, subject := range heard {
		errs = append(errs, logs.AddStreamExport(subject, only), readers.AddStreamImport(logs, subject, ""))
	}
	return errors.Join(errs...)
}
