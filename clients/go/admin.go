package sheaf

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"sheaf.invalid/sheaf/adminpb"
)

const (
	operatorSocket = "operator.sock"
	pinnedName     = "relay.sheaf.invalid"
)

// Admin has the calls of a relay's admin API, for an app's back end. It connects on first use. Calls
// are not repeated, and have gRPC's own errors.
type Admin struct {
	adminpb.AdminServiceClient
	conn *grpc.ClientConn
}

// OpenAdmin calls the relay that runs in folder. That needs no token, but the folder's owner or root.
func OpenAdmin(folder string) (*Admin, error) {
	folder, err := absolute(folder)
	if err != nil {
		return nil, err
	}
	return newAdmin(channel(socketDialer(filepath.Join(folder, operatorSocket))))
}

// AdminOptions are the optional arguments of [ConnectAdmin].
type AdminOptions struct {
	_ growing
	// Authority is a file with what `sheaf-relay authority` prints. Without it, the system must
	// vouch for the address's host.
	Authority string
	// TLS is by default off only for a loopback address without an Authority.
	TLS *bool
}

// ConnectAdmin calls the relay whose admin.listen is at HOST:PORT.
func ConnectAdmin(address string, token Secret, options AdminOptions) (*Admin, error) {
	host, credential, err := parseTCP(address, token)
	if err != nil {
		return nil, err
	}
	secure := options.Authority != "" || host != "localhost" && !net.ParseIP(host).IsLoopback()
	if options.TLS != nil {
		secure = *options.TLS
	}
	dialling := []grpc.DialOption{grpc.WithPerRPCCredentials(credential)}
	if secure {
		config, err := trusting(options.Authority, host)
		if err != nil {
			return nil, err
		}
		dialling = append(dialling, grpc.WithTransportCredentials(credentials.NewTLS(config)))
	} else if options.Authority != "" {
		return nil, invalid("an authority needs TLS")
	}
	return newAdmin(channel(tcpDialer(address), dialling...))
}

// Close ends the connection, and the calls under way.
func (a *Admin) Close() error { return a.conn.Close() }

func newAdmin(conn *grpc.ClientConn, err error) (*Admin, error) {
	if err != nil {
		return nil, err
	}
	return &Admin{adminpb.NewAdminServiceClient(conn), conn}, nil
}

func trusting(authority, host string) (*tls.Config, error) {
	if authority == "" {
		return &tls.Config{ServerName: host}, nil
	}
	authority, err := expandHome(authority)
	if err != nil {
		return nil, err
	}
	encoded, err := os.ReadFile(authority)
	if err != nil {
		return nil, fmt.Errorf("sheaf: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(encoded) {
		return nil, invalid(authority + " is no certificate in PEM; `sheaf-relay authority` prints one")
	}
	return &tls.Config{ServerName: pinnedName, RootCAs: roots}, nil
}
