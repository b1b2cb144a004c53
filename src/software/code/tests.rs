use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::packages;

/// Returns the packages with spaces between them, each as `name=version`, and in brackets if it is standard.
fn found(code: &str) -> String {
    let show = |package: &super::Package| match package.version {
        _ if package.is_standard => format!("({})", package.text),
        Some(version) => format!("{}={version}", package.text),
        None => package.text.to_owned(),
    };
    Vec::from_iter(packages(code).iter().map(show)).join(" ")
}

#[track_caller]
fn check(cases: &[(&str, &str)]) {
    let mut wrong = Vec::new();
    for (code, expected) in cases {
        let both = [found(code), found(&code.replace('\n', "\r\n"))];
        wrong.extend(both.into_iter().find(|own| own != expected).map(|own| format!("{code:?} gave {own:?}")));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn imports_give_their_package() {
    check(&[
        ("import os, numpy as np\n>>> from sklearn.svm import SVC\nfrom . import x", "(os) numpy sklearn"),
        ("import React, { a } from 'react';\nimport {\n b,\n} from \"@mui/material/Box\"", "react @mui/material"),
        ("const fs = require('node:fs'), _ = require('lodash/fp');\nimport './a.css'", "(fs) lodash"),
        ("import postcss from 'postcss'\nimport 'index.css'\nimport t from 'tailwindcss'", "postcss tailwindcss"),
        ("use std::io;\nuse serde::Serialize;\n#[macro_use] extern crate log;", "(std) serde log"),
        (
            "import (\n\t\"net/http\"\n\tg \"github.com/gin-gonic/gin/binding\"\n)",
            "(net/http) github.com/gin-gonic/gin",
        ),
        ("import java.util.*;\nimport static org.junit.Assert.fail;", "(java.util) org.junit"),
        ("import org.apache.spark.sql.{Row, Dataset}\nimport com.google.gson.Gson", "org.apache.spark com.google.gson"),
        ("library(dplyr)\nimport 'package:flutter/material.dart';", "dplyr flutter"),
    ]);
}

#[test]
fn commands_give_what_they_install() {
    check(&[
        ("(env) me@host:~$ sudo -H python3 -m pip install -U -r a.txt 'celery[redis]>=5.2' six", "celery=5.2 six"),
        ("RUN apt-get update && apt-get -y install \\\n  curl \\\n  git=2.34.1 \\\n && rm -r x", "curl git=2.34.1"),
        ("conda create -n work -c conda-forge python=3.11 bioconda::samtools", "python=3.11 samtools"),
        ("npm i -D @types/node@^20.1.0 vite@latest # tools\nyarn add vue", "@types/node=20.1.0 vite vue"),
        ("cargo install ripgrep --version 14.1.0\ncargo add tokio -F full", "ripgrep=14.1.0 tokio"),
        ("go install golang.org/x/tools/gopls@v0.14.2", "golang.org/x/tools=0.14.2"),
        ("docker run --rm -it -v $(pwd):/a -e A=b --name db postgres:16-alpine psql", "postgres=16"),
        ("!uv pip install torch==2.5.1+cu124\nC:\\work>pip install flask", "torch=2.5.1+cu124 flask"),
        ("brew install python@3.9\nsudo pacman -S gcc", "python=3.9 gcc"),
    ]);
}

#[test]
fn manifests_and_their_fragments_give_their_dependencies() {
    check(&[
        ("flask\nnumpy==1.26.4\nscipy<2\npandas<3,>=2.1.0  # why", "flask numpy=1.26.4 scipy pandas=2.1.0"),
        ("channels:\n - defaults\ndependencies:\n - python=3.9\n - pip:\n   - rich", "python=3.9 rich"),
        ("setup(name='own', install_requires=['attrs', \"click>=8\"])", "attrs click=8"),
        ("[dependency-groups]\ndev = [\n  'pytest>=8',\n]\n\nlint = ['ruff']\n[tool.a]\nb = 'off'", "pytest=8 ruff"),
        ("Package Version\n------- ---\nnumpy   1.26.4\n\nsize 3", "numpy=1.26.4"),
        (r#"{"version": "1.0.0", "dependencies": {"vue": "3", "own": "file:.."}, "main": "a"}"#, "vue=3"),
        ("\"react\": \"^18.2.0\",\n\"host\": \"10.0.0.1\"", "react=18.2.0"),
        (
            "[package]\nname = \"own\"\n[dependencies]\nrand = \"0.8\"\n[dependencies.syn]\nversion = \"2\"",
            "rand=0.8 syn=2",
        ),
        ("tokio = { version = \"1\", features = [\"full\"] }\nserde = \"1.0\"", "tokio=1 serde=1.0"),
        ("[packages]\nrequests = \"*\"\ndjango = \"==4.2\"", "requests django=4.2"),
        ("require (\n\tgithub.com/spf13/cobra v1.8.0 // indirect\n)", "github.com/spf13/cobra=1.8.0"),
        (
            "<modelVersion>4.0.0</modelVersion><artifactId>own</artifactId><dependency><artifactId>guava</artifactId>\n\
             <version>33.0</version><exclusion><artifactId>jsr305</artifactId></exclusion></dependency>",
            "guava=33.0",
        ),
        ("implementation(\"com.squareup.okhttp3:okhttp:4.12.0\")\napi \"a.b:gson:$v\"", "okhttp=4.12.0 gson"),
        ("FROM node:18-slim AS deps\nRUN make\nFROM deps\nFROM nginx", "node=18 nginx"),
        ("services:\n  db:\n    image: \"bitnami/redis:7.2\"", "bitnami/redis=7.2"),
        ("gem 'rails', '~> 7.1'\n  http: ^0.13.4", "rails=7.1 http=0.13.4"),
    ]);
}

#[test]
fn a_whole_path_or_a_group_tells_the_name() {
    let names = super::Names::default();
    for (code, expected) in [
        ("import org.springframework.boot.SpringApplication;", Some("Spring Boot")),
        ("import org.springframework.beans.BeanUtils;", Some("Spring Framework")),
        ("import kotlinx.coroutines.launch", Some("Kotlin Coroutines")),
        ("import javax.swing.*;", Some("Swing")),
        ("import java.util.Date;", None),
        ("classpath 'com.android.tools.build:gradle:8.1.0'", Some("Android Gradle Plugin")),
        ("implementation 'org.springframework.zorblax:spring-zorblax:3.0'", Some("spring-zorblax")),
        ("<groupId>org.apache.spark</groupId><artifactId>spark-sql_2.12</artifactId>", Some("Apache Spark")),
        ("import yaml", Some("PyYAML")),
        ("import yaml from 'yaml'", Some("yaml")),
        ("from git import Repo", Some("GitPython")),
        ("apt install git", Some("Git")),
        ("apt install python3", Some("Python")),
    ] {
        let name = packages(code)[0].name(&names).map(|(name, _)| name);
        assert_eq!(name.as_deref(), expected, "{code}");
    }
}

#[test]
fn other_code_and_prose_give_nothing() {
    let blocks = [
        "if x==1:\n    y = 2.5\nscore>=0.5",
        "SELECT a\nFROM users\nWHERE b",
        "use crate::a;\nuse super::*;\nmod parser;\nuse parser::Token;",
        "package com.shop.ui;\nimport com.shop.data.Row;\nimport com.example.Thing;",
        "import the file and then run it\nfrom myapp.models import A",
        "  File \"a.py\", line 1, in <module>\n    import torch",
        "<groupId>com.example</groupId><artifactId>billing</artifactId><version>1.0</version>",
        "pip install is broken\nnpm install\npip install -e . ./a.whl git+https://example.org/a",
        "ERROR: pip install failed\nnpm ERR! install foo",
        "rate = \"1.5\"\nprint(rate)",
        "image: logo.png\nimport A from '@/components/A'",
    ];
    check(&blocks.map(|code| (code, "")));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Default::default() })]

    #[test]
    fn packages_are_separate_slices_of_any_block(parts in prop::collection::vec(prop::sample::select(vec![
        "import ", "from ", "pip install ", "go get ", "docker run ", "FROM ", "image: ", "[dependencies", "]", "com",
        "java", "six", "github.com/", "é", "\u{a0}", "\n", " ", ".", "/", "@", ":", "\"", "'", "==", " = ",
        "1.2.3", "-", "\\", "(", ";", "<artifactId>", "require(",
    ]), 0..24)) {
        let code = parts.concat();
        let mut done = code.as_ptr();
        for package in packages(&code) {
            let bytes = package.text.as_bytes().as_ptr_range();
            prop_assert!(done <= bytes.start && bytes.start < bytes.end);
            done = bytes.end;
        }
        prop_assert!(done <= code.as_bytes().as_ptr_range().end);
    }
}
