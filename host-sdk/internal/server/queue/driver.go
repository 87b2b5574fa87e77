package queue

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/riverqueue/river/riverdriver"
)

// maxAnnouncements bounds those that River has not read yet. It also polls while it runs, so one may be dropped.
const maxAnnouncements = 256

// An announcedDriver is a River driver that learns of new jobs from the database's announcements.
// River's own listener polls on SQLite. On PostgreSQL it needs a connection of its own, and a NOTIFY
// in each transaction that adds a job, which makes their commits wait for each other.
//
// River does not promise that its Listener interface is stable, so check this file when upgrading it.
type announcedDriver struct {
	riverdriver.Driver[*sql.Tx]
	queues chan string
}

func newAnnouncedDriver(driver riverdriver.Driver[*sql.Tx]) *announcedDriver {
	return &announcedDriver{Driver: driver, queues: make(chan string, maxAnnouncements)}
}

// announce tells River that a queue has a new job.
func (d *announcedDriver) announce(queue string) {
	select {
	case d.queues <- queue:
	default:
	}
}

func (*announcedDriver) SupportsListener() bool     { return true }
func (*announcedDriver) SupportsListenNotify() bool { return false }

func (d *announcedDriver) GetListener(*riverdriver.GetListenenerParams) riverdriver.Listener {
	return listener(d.queues)
}

type listener chan string

func (l listener) WaitForNotification(ctx context.Context) (*riverdriver.Notification, error) {
	select {
	case queue := <-l:
		return &riverdriver.Notification{Topic: "river_insert", Payload: fmt.Sprintf(`{"queue":%q}`, queue)}, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (listener) Close(context.Context) error            { return nil }
func (listener) Connect(context.Context) error          { return nil }
func (listener) Listen(context.Context, string) error   { return nil }
func (listener) Unlisten(context.Context, string) error { return nil }
func (listener) Ping(context.Context) error             { return nil }
func (listener) Schema() string                         { return "" }
func (listener) SetAfterConnectExec(string)             {}
