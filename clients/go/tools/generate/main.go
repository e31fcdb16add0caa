// Generate writes the Go code for the daemon's API and the relay's admin API, without protoc.
//
//	generate PROTO_FOLDER OUTPUT_FOLDER
//
// The plugins, which this module pins as its tools, must be on the PATH.
package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/pluginpb"
)

const module = "sheaf.invalid/sheaf"

// packages names the Go package for each source.
var packages = map[string]string{
	"sheaf/daemon/v1/daemon.proto": "sheafpb",
	"sheaf/admin/v1/admin.proto":   "adminpb",
}

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: generate PROTO_FOLDER OUTPUT_FOLDER")
	}
	for source := range packages {
		request, err := compile(os.Args[1], source)
		if err != nil {
			log.Fatal(err)
		}
		for _, plugin := range []string{"protoc-gen-go", "protoc-gen-go-grpc"} {
			if err := run(plugin, request, os.Args[2]); err != nil {
				log.Fatalf("%s: %v", plugin, err)
			}
		}
	}
}

// compile returns what protoc would give to a plugin.
func compile(folder, source string) ([]byte, error) {
	compiler := protocompile.Compiler{
		Resolver:       &protocompile.SourceResolver{ImportPaths: []string{folder}},
		SourceInfoMode: protocompile.SourceInfoStandard,
	}
	files, err := compiler.Compile(context.Background(), source)
	if err != nil {
		return nil, err
	}
	return proto.Marshal(&pluginpb.CodeGeneratorRequest{
		FileToGenerate: []string{source},
		Parameter:      new(fmt.Sprintf("M%s=%s/%s,module=%[2]s", source, module, packages[source])),
		ProtoFile:      []*descriptorpb.FileDescriptorProto{protodesc.ToFileDescriptorProto(files[0])},
	})
}

func run(plugin string, request []byte, folder string) error {
	command := exec.Command(plugin)
	command.Stdin, command.Stderr = bytes.NewReader(request), os.Stderr
	output, err := command.Output()
	if err != nil {
		return err
	}
	var response pluginpb.CodeGeneratorResponse
	if err := proto.Unmarshal(output, &response); err != nil {
		return err
	}
	if response.Error != nil {
		return errors.New(response.GetError())
	}
	for _, file := range response.File {
		path := filepath.Join(folder, file.GetName())
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(file.GetContent()), 0o666); err != nil {
			return err
		}
	}
	return nil
}
