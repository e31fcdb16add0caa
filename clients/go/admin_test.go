package sheaf_test

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"sheaf.invalid/sheaf"
	"sheaf.invalid/sheaf/adminpb"
	"sheaf.invalid/sheaf/sheafpb"
)

const adminToken = "0123456789abcdef0123456789abcdef"

func TestABackEndFixesAName(t *testing.T) {
	w := newWorld(t)
	admin := must(sheaf.OpenAdmin(w.folder))
	defer admin.Close()
	url := must(admin.IssueInvite(w.ctx, &adminpb.IssueInviteRequest{Name: "alice"})).Url
	is(t, errorOf(sheaf.Open(w.ctx, newHome(t), sheaf.Options{Name: "mallory", Invite: url})), sheafpb.Reason_REASON_BAD_INVITE)
	open(t, newHome(t), sheaf.Options{Name: "alice", Invite: url})
	equal(t, must(admin.ListAccounts(w.ctx, &adminpb.ListAccountsRequest{})).Accounts[0].Name, "alice")
}

func TestTCPNeedsTheTokenAndTLSTheRelaysOwnAuthority(t *testing.T) {
	t.Parallel()
	listen := func(tls string) (address, authority string) {
		free, folder := must(net.Listen("tcp", "127.0.0.1:0")), filepath.Join(t.TempDir(), "relay")
		address = free.Addr().String()
		free.Close()
		start(t, "env", "SHEAF_RELAY_ADMIN_LISTEN="+address, "SHEAF_RELAY_ADMIN_TOKEN="+adminToken, "SHEAF_RELAY_ADMIN_TLS="+tls,
			binary(t, "sheaf-relay"), "serve", "--listen", "127.0.0.1:0", "--data", folder).line("listening on ")
		authority = filepath.Join(t.TempDir(), "authority.pem")
		pem := must(exec.Command(binary(t, "sheaf-relay"), "authority", "--data", folder).Output())
		if err := os.WriteFile(authority, pem, 0o600); err != nil {
			t.Fatal(err)
		}
		return address, authority
	}
	code := func(address string, token sheaf.Secret, options sheaf.AdminOptions) codes.Code {
		admin := must(sheaf.ConnectAdmin(address, token, options))
		defer admin.Close()
		return status.Code(errorOf(admin.IssueInvite(bounded(t), &adminpb.IssueInviteRequest{})))
	}
	plain, other := listen("off")
	secure, authority := listen("on")
	equal(t, code(plain, adminToken+"\n", sheaf.AdminOptions{}), codes.OK)
	equal(t, code(plain, adminToken+"0", sheaf.AdminOptions{}), codes.Unauthenticated)
	equal(t, code(secure, adminToken, sheaf.AdminOptions{Authority: authority}), codes.OK)
	equal(t, code(secure, adminToken, sheaf.AdminOptions{Authority: other}), codes.Unavailable)
	equal(t, code(secure, adminToken, sheaf.AdminOptions{TLS: new(true)}), codes.Unavailable)
}
