# A build is too short for the optimizing JIT compiler to pay off.
export MAVEN_OPTS ?= -XX:TieredStopAtLevel=1 -XX:+UseSerialGC
MVN := mvn --batch-mode --quiet

.PHONY: build lint format test

build: target/classpath

lint: build
	$(MVN) spotless:check
	javac -Xlint:all -Werror --release 17 -encoding UTF-8 -proc:none -d target/lint \
		-cp "target/classes:$$(cat target/classpath)" $$(find src examples -name '*.java')

format:
	$(MVN) spotless:apply

test:
	$(MVN) test

target/classpath: pom.xml $(shell find src examples ../../protos/recalld)
	$(MVN) test-compile dependency:build-classpath -Dmdep.outputFile=$@
	touch $@
