"""Timing Debian's WEKA in a warm JVM, on the very folds that foldwise gets."""

import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

JAR = Path("/usr/share/java/weka.jar")
WARM_SPLITS = 10

# It warms up on the first splits and prints their outputs, then runs all splits on each request.
_DRIVER = """
import java.io.*;
import java.nio.file.*;
import java.util.*;
import weka.attributeSelection.*;
import weka.classifiers.Classifier;
import weka.core.*;

public class Driver {
    static Instances take(Instances data, int[] rows) {
        Instances part = new Instances(data, rows.length);
        for (int row : rows) part.add(data.instance(row));
        return part;
    }

    static double[] fit(String[] spec, Instances train, Instances test) throws Exception {
        String[] options = Arrays.copyOfRange(spec, 1, spec.length);
        Object scheme = Utils.forName(Object.class, spec[0], options);
        if (scheme instanceof Classifier) {
            ((Classifier) scheme).buildClassifier(train);
            int width = train.numClasses();
            double[] chances = new double[test.numInstances() * width];
            for (int row = 0; row < test.numInstances(); row++) {
                double[] own = ((Classifier) scheme).distributionForInstance(test.instance(row));
                System.arraycopy(own, 0, chances, row * width, width);
            }
            return chances;
        }
        ASEvaluation evaluator = (ASEvaluation) scheme;
        evaluator.buildEvaluator(train);
        if (scheme instanceof SubsetEvaluator) {
            int[] subset = evaluator.postProcess(new BestFirst().search(evaluator, train));
            return Arrays.stream(subset).asDoubleStream().toArray();
        }
        double[] scores = new double[train.numAttributes() - 1];
        for (int feature = 0; feature < scores.length; feature++)
            scores[feature] = ((AttributeEvaluator) scheme).evaluateAttribute(feature);
        return scores;
    }

    public static void main(String[] args) throws Exception {
        Instances data = new Instances(new BufferedReader(new FileReader("table.arff")));
        data.setClassIndex(data.numAttributes() - 1);
        int[][] rows = Files.lines(Paths.get("splits.txt"))
            .map(line -> Arrays.stream(line.split(" ")).mapToInt(Integer::parseInt).toArray())
            .toArray(int[][]::new);
        int shown = Integer.parseInt(args[0]);
        String[] spec = Arrays.copyOfRange(args, 1, args.length);
        long warm = System.nanoTime() + 3_000_000_000L;
        for (int run = 0; run < shown || System.nanoTime() < warm; run++) {
            int at = 2 * (run % shown);
            double[] output = fit(spec, take(data, rows[at]), take(data, rows[at + 1]));
            if (run < shown) System.out.println(Arrays.toString(output));
        }
        System.out.println("ready");
        for (Scanner requests = new Scanner(System.in); requests.hasNextLine(); ) {
            requests.nextLine();
            for (int at = 0; at < rows.length; at += 2)
                fit(spec, take(data, rows[at]), take(data, rows[at + 1]));
            System.out.println("done");
        }
    }
}
"""


def _write_arff(path, X, y):
    frame = pd.DataFrame(X).copy()
    frame.columns = range(frame.shape[1])
    frame["outcome"] = pd.Categorical(y)
    header = ["@relation table"]
    for name, kind in frame.dtypes.items():
        declared = "numeric"
        if isinstance(kind, pd.CategoricalDtype):
            declared = "{" + ",".join(map(str, range(len(kind.categories)))) + "}"
            frame[name] = frame[name].cat.codes.astype("Int64").replace(-1, pd.NA)
        header.append(f"@attribute x{name} {declared}")
    rows = frame.to_csv(header=False, index=False, na_rep="?")
    path.write_text("\n".join([*header, "@data", rows]))


@contextmanager
def warm_weka(scheme, X, y, splits):
    """Start a JVM and warm it up. Yield a function, fit to be a peer in `race`, that runs it.

    `scheme` is a class within the package weka, and any options: "classifiers.trees.J48 -U".
    X may have gaps and categorical columns; `splits` is a list of (train, test) row numbers.

    The function fits every split on one thread, and returns the outputs of the first WARM_SPLITS:
    an attribute evaluator's scores, the subset that best-first search finds with a subset
    evaluator, or a classifier's probabilities for the test rows, flattened.
    """
    if not (JAR.is_file() and shutil.which("java") and shutil.which("javac")):
        pytest.skip("needs a JDK and Debian's weka package")
    shown = min(WARM_SPLITS, len(splits))
    command = ["java", "-cp", JAR, "Driver.java", str(shown), *f"weka.{scheme}".split()]
    with tempfile.TemporaryDirectory() as folder:
        _write_arff(Path(folder, "table.arff"), X, y)
        lines = (" ".join(map(str, rows)) for split in splits for rows in split)
        Path(folder, "splits.txt").write_text("\n".join(lines))
        Path(folder, "Driver.java").write_text(_DRIVER)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, cwd=folder, **pipes) as jvm:

            def read():
                line = jvm.stdout.readline()
                if not line:
                    raise RuntimeError(f"WEKA stopped while running {scheme}.")
                return line

            def run():
                print(file=jvm.stdin, flush=True)
                read()
                return outputs

            try:
                outputs = [np.fromstring(read().strip("[]\n"), sep=",") for _ in range(shown)]
                read()
                yield run
            finally:
                jvm.kill()


def time_weka(scheme, X, y, splits):
    """The seconds that a warm JVM takes for all splits, and the outputs, as in `warm_weka`."""
    with warm_weka(scheme, X, y, splits) as run:
        started = time.perf_counter()
        outputs = run()
        return time.perf_counter() - started, outputs
