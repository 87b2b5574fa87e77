package backendtest

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/tierhost/tierhost/records"
	"github.com/tierhost/tierhost/records/blobs"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/signing"
)

var roomForBlobs = blobs.Quotas{AppBytes: 1 << 30, MemberBytes: 1 << 30}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func blobOf(member string, data []byte) blobs.Blob {
	return blobs.Blob{Member: member, Size: int64(len(data)), SHA256: fmt.Sprintf("%x", sha256.Sum256(data))}
}

// readerFunc lets a test act in the middle of a copy.
type readerFunc func() error

func (f readerFunc) Read([]byte) (int, error) { return 0, f() }

var blobCases = map[string]testCase{
	"a blob of any size is read back from any offset": func(t *testing.T, db, other *database.DB) {
		for _, size := range []int{0, 1, 512 << 10, 512<<10 + 1, 1300 << 10} {
			data := noise(size)
			stored := must(blobs.NewStore(db).Put(t.Context(), blobOf("ada", data), bytes.NewReader(data), roomForBlobs))(t)
			reader := blobs.NewStore(other).Open(must(blobs.Find(other.Direct(), stored.ID))(t))
			for _, offset := range []int{size * 3 / 4, 0, size} {
				must(reader.Seek(int64(offset), io.SeekStart))(t)
				expect(t, bytes.Equal(must(io.ReadAll(reader))(t), data[offset:]), true)
			}
		}
	},
	"equal bytes are stored once, until their last blob goes": func(t *testing.T, db, other *database.DB) {
		data := noise(1300 << 10)
		expect(t, race(db, other, func(on *database.DB, _ int) bool {
			_, err := blobs.NewStore(on).Put(t.Context(), blobOf("ada", data), bytes.NewReader(data), roomForBlobs)
			return err == nil
		}), 40)
		all := must(blobs.List(db.Direct(), blobs.Filter{Member: "ada"}, blobs.Blob{CreatedAt: math.MaxInt64}, 100))(t)
		expect(t, len(all), 40)
		for _, blob := range all {
			expect(t, countRows(t, db, "blob_chunks"), 3)
			expect(t, must(blobs.NewStore(db).Delete(t.Context(), blob.ID))(t), true)
		}
		expect(t, countRows(t, db, "blob_chunks")+countRows(t, db, "blob_strays"), 0)
	},
	"a refused or broken blob leaves nothing": func(t *testing.T, db, _ *database.DB) {
		store, data := blobs.NewStore(db), noise(1300<<10)
		broken := errors.New("broken")
		source := io.MultiReader(bytes.NewReader(data[:1200<<10]), readerFunc(func() error { return broken }))
		_, err := store.Put(t.Context(), blobOf("ada", data), source, roomForBlobs)
		expect(t, err, broken)
		quotas := blobs.Quotas{AppBytes: 15, MemberBytes: 10}
		_, err = store.Put(t.Context(), blobOf("ada", data), bytes.NewReader(data), quotas)
		expect(t, reasonOf(err), records.OverQuota)
		expect(t, countRows(t, db, "blob_chunks")+countRows(t, db, "blob_strays")+countRows(t, db, "blob_infos"), 0)

		putSix := func(member string) (blobs.Blob, error) {
			return store.Put(t.Context(), blobOf(member, data[:6]), bytes.NewReader(data[:6]), quotas)
		}
		first := must(putSix("ada"))(t)
		_, err = putSix("ada")
		expect(t, reasonOf(err), records.OverQuota)
		must(putSix("bob"))(t)
		_, err = putSix("eve")
		expect(t, reasonOf(err), records.OverQuota)
		must(store.Delete(t.Context(), first.ID))(t)
		must(putSix("eve"))(t)
	},
	"the chunks of a stalled writer are deleted, and it cannot finish": func(t *testing.T, db, other *database.DB) {
		data := noise(1300 << 10)
		stall := readerFunc(func() error {
			check(t, blobs.NewStore(other).DeleteStrays(t.Context(), time.Now()))
			expect(t, countRows(t, other, "blob_chunks"), 2)
			check(t, blobs.NewStore(other).DeleteStrays(t.Context(), time.Now().Add(2*blobs.StrayLifetime)))
			expect(t, countRows(t, other, "blob_chunks"), 0)
			return io.EOF
		})
		source := io.MultiReader(bytes.NewReader(data[:1200<<10]), stall, bytes.NewReader(data[1200<<10:]))
		_, err := blobs.NewStore(db).Put(t.Context(), blobOf("ada", data), source, roomForBlobs)
		expect(t, reasonOf(err), records.Conflict)
		expect(t, countRows(t, db, "blob_chunks")+countRows(t, db, "blob_infos"), 0)
	},
	"all hosts sign with one key": func(t *testing.T, db, other *database.DB) {
		expect(t, race(db, other, func(on *database.DB, _ int) bool {
			signature, err := signing.New(on).Sign(t.Context(), "a", "b")
			isValid, _ := signing.New(db).Verify(signature, "a", "b")
			fitsOther, _ := signing.New(db).Verify(signature, "ab", "")
			return err == nil && isValid && !fitsOther
		}), 40)
	},
}
