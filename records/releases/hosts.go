package releases

import "github.com/tierhost/tierhost/records/database"

// A Host is what one host has last reported. The migration that creates its table explains each field.
type Host struct {
	ID, Name                   string
	Serving, Deferred, Refused int
	Problem                    string
	UpdatedAt                  int64
}

const hostColumns = "id, name, serving, deferred, refused, problem, updated_at"

func (h *Host) fields() []any {
	return []any{&h.ID, &h.Name, &h.Serving, &h.Deferred, &h.Refused, &h.Problem, &h.UpdatedAt}
}

// Hosts returns all reports, including those of hosts that have died.
func Hosts(tx database.Tx) (hosts []Host, err error) {
	var row Host
	err = tx.Each("SELECT "+hostColumns+" FROM hosts WHERE app = $1 ORDER BY name", nil, row.fields(), func() error {
		hosts = append(hosts, row)
		return nil
	})
	return hosts, err
}

// PutHost replaces a host's report.
func PutHost(tx database.Tx, h Host) error {
	h.UpdatedAt = tx.Now()
	tx.Announce(Topic)
	return tx.Exec("INSERT INTO hosts (app, "+hostColumns+`) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
		ON CONFLICT (app, id) DO UPDATE SET name = $3, serving = $4, deferred = $5, refused = $6, problem = $7, updated_at = $8`,
		h.fields()...)
}

// RemoveHost removes a host's report.
func RemoveHost(tx database.Tx, id string) error {
	tx.Announce(Topic)
	return tx.Exec("DELETE FROM hosts WHERE app = $1 AND id = $2", id)
}
