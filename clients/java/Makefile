ROOT := ../..
BUF := $(ROOT)/.tools/bin/buf
# A build is too short for the optimizing JIT compiler to pay off.
export MAVEN_OPTS ?= -XX:TieredStopAtLevel=1 -XX:+UseSerialGC
MVN := mvn --batch-mode --quiet
PLATFORM := $(subst Darwin,osx,$(subst Linux,linux,$(shell uname -s)))-$(patsubst a%64,aarch_64,$(shell uname -m))

.PHONY: generate build lint format test

generate: $(BUF) target/generators/protoc
	$(BUF) generate

build: target/classpath

lint: build
	$(MVN) spotless:check
	javac -Xlint:all -Werror --release 17 -encoding UTF-8 -proc:none -d target/lint \
		-cp "target/classes:$$(cat target/classpath)" $$(find src examples -name '*.java')

format:
	$(MVN) spotless:apply

test:
	$(MVN) test

target/classpath: pom.xml $(shell find src generated examples)
	$(MVN) test-compile dependency:build-classpath -Dmdep.outputFile=$@
	touch $@

target/generators/protoc: pom.xml
	rm -rf $(@D)
	$(MVN) dependency:copy@generators -Dplatform=$(PLATFORM)
	chmod +x $(@D)/*
	touch $@

$(BUF):
	$(MAKE) -C $(ROOT) .tools/bin/buf
