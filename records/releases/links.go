package releases

import "github.com/tierhost/tierhost/records/database"

// A Link is the git branch that an app follows. The migration that creates its table explains each field.
type Link struct {
	Repo, Branch, Dir, Secret, HookToken string
	Deployed, Failed, Problem            string
	CheckedAt                            int64
	IsPushed                             bool
	Holder                               string
	HeldUntil                            int64
}

const linkColumns = "repo, branch, dir, secret, hook_token, deployed, failed, problem, checked_at, is_pushed, holder, held_until"

func (l *Link) fields() []any {
	return []any{
		&l.Repo, &l.Branch, &l.Dir, &l.Secret, &l.HookToken, &l.Deployed, &l.Failed, &l.Problem,
		&l.CheckedAt, &l.IsPushed, &l.Holder, &l.HeldUntil,
	}
}

// GetLink returns the app's link, which has no Repo if there is none.
func GetLink(tx database.Tx) (link Link, err error) {
	_, err = tx.Get("SELECT "+linkColumns+" FROM git_links WHERE app = $1", nil, link.fields()...)
	return link, err
}

// UpdateLink calls change with the link locked, and stores the result. Clearing Repo removes the link.
func UpdateLink(tx database.Tx, change func(*Link) error) error {
	if err := tx.Lock("git link"); err != nil {
		return err
	}
	before, err := GetLink(tx)
	if err != nil {
		return err
	}
	link := before
	if err := change(&link); err != nil || link == before {
		return err
	}
	tx.Announce(Topic)
	if err := tx.Exec("DELETE FROM git_links WHERE app = $1"); err != nil || link.Repo == "" {
		return err
	}
	const values = "$1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13"
	return tx.Exec("INSERT INTO git_links (app, "+linkColumns+") VALUES ("+values+")", link.fields()...)
}
