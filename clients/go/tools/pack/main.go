// Pack puts a module into a folder that serves as a GOPROXY.
//
//	pack MODULE VERSION SOURCE_FOLDER PROXY_FOLDER
package main

import (
	"bytes"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"golang.org/x/mod/module"
	"golang.org/x/mod/zip"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 5 {
		log.Fatal("usage: pack MODULE VERSION SOURCE_FOLDER PROXY_FOLDER")
	}
	if err := pack(module.Version{Path: os.Args[1], Version: os.Args[2]}, os.Args[3], os.Args[4]); err != nil {
		log.Fatal(err)
	}
}

func pack(release module.Version, source, proxy string) error {
	var archive bytes.Buffer
	if err := zip.CreateFromDir(&archive, release, source); err != nil {
		return err
	}
	manifest, err := os.ReadFile(filepath.Join(source, "go.mod"))
	if err != nil {
		return err
	}
	folder := filepath.Join(proxy, release.Path, "@v")
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	for name, content := range map[string][]byte{
		"list":                    []byte(release.Version + "\n"),
		release.Version + ".info": fmt.Appendf(nil, "{\"Version\":%q}\n", release.Version),
		release.Version + ".mod":  manifest,
		release.Version + ".zip":  archive.Bytes(),
	} {
		if err := os.WriteFile(filepath.Join(folder, name), content, 0o666); err != nil {
			return err
		}
	}
	return nil
}
