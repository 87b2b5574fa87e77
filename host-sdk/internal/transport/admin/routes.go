package admin

import "net/http"

// A route is one method and path of the admin API.
type route struct {
	pattern string // As for [http.ServeMux]. GET also matches HEAD.
	access  access
	serve   endpoint
}

// access says whether a route needs the admin token.
type access bool

const (
	private access = false
	public  access = true
)

// routes is the whole admin API. To add an operation, define its types in package api and implement it in package
// service. Then add a line here with a handler that parses the request, a method in package client, and a row in
// docs/http.md.
func (a *admin) routes() []route {
	return []route{
		{"GET /api/health", public, ok(a.health)},
		{"GET /api/ready", public, ok(a.ready)},
		{"GET /api/app", private, ok(a.showApp)},
		{"GET /api/apps", private, ok(a.listApps)},
		{"GET /api/events", private, a.streamEvents},
		{"GET /metrics", private, a.serveMetrics},

		{"GET /api/tiers", private, ok(a.listTiers)},
		{"POST /api/tiers/reload", private, ok(a.reloadTiers)},
		{"GET /api/releases", private, ok(a.listReleases)},
		{"POST /api/releases", private, ok(a.uploadRelease)},
		{"POST /api/releases/missing", private, ok(a.missingPackages)},
		{"POST /api/releases/build", private, ok(a.buildRelease)},
		{"POST /api/releases/rollback", private, ok(a.rollback)},
		{"POST /api/releases/prune", private, ok(a.pruneReleases)},
		{"GET /api/hosts", private, ok(a.listHosts)},
		{"GET /api/link", private, ok(a.showLink)},
		{"PUT /api/link", private, ok(a.setLink)},
		{"DELETE /api/link", private, ok(a.removeLink)},

		{"POST /api/calls", private, ok(a.call)},
		{"POST /api/runs", private, withStatus(http.StatusAccepted, a.startRun)},
		{"GET /api/runs", private, ok(a.listRuns)},
		{"GET /api/runs/{id}", private, ok(a.showRun)},
		{"POST /api/runs/{id}/cancel", private, ok(a.cancelRun)},
		{"POST /api/runs/{id}/signals/{name}", private, ok(a.signalRun)},
		{"POST /api/runs/{id}/resolve", private, ok(a.resolveRun)},
		{"GET /api/runs/{id}/test", private, a.showTestCase},
		{"POST /api/runs/{id}/test", private, ok(a.saveTest)},
		{"GET /api/logs", private, ok(a.listLogs)},
		{"GET /api/stats", private, ok(a.showStats)},
		{"GET /api/approvals", private, ok(a.listApprovals)},
		{"POST /api/approvals/{id}", private, ok(a.answerApproval)},
		{"GET /api/questions", private, ok(a.listQuestions)},
		{"POST /api/questions/{id}", private, ok(a.answerQuestion)},

		{"GET /api/secrets", private, ok(a.listSecrets)},
		{"PUT /api/secrets/{name}", private, ok(a.setSecret)},
		{"DELETE /api/secrets/{name}", private, ok(a.deleteSecret)},

		{"GET /api/connections", private, ok(a.listConnections)},
		{"DELETE /api/connections/{name}", private, ok(a.disconnect)},
		{"POST /api/connect", private, ok(a.connect)},

		{"GET /api/collections", private, ok(a.listCollections)},
		{"GET /api/records", private, ok(a.listRecords)},
		{"GET /api/record", private, ok(a.getRecord)},
		{"PUT /api/record", private, ok(a.putRecord)},
		{"DELETE /api/record", private, ok(a.deleteRecord)},
		{"GET /api/records/export", private, a.exportRecords},
		{"POST /api/records/import", private, ok(a.importRecords)},

		{"GET /api/blobs", private, ok(a.listBlobs)},
		{"POST /api/blobs", private, a.uploadBlob},
		{"GET /api/blobs/{id}", private, a.downloadBlob},
		{"DELETE /api/blobs/{id}", private, ok(a.deleteBlob)},
		{"GET /api/files", private, ok(a.listFiles)},
		{"GET /api/file", private, a.downloadFile},
		{"GET /api/submissions", private, ok(a.listSubmissions)},
	}
}
