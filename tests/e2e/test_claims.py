import subprocess

from harness import BUILD, PATIENCE


def test_claims_holds_and_consumers_through_the_library(site):
    site.dev("--shards", 2)
    program = BUILD / "tests" / "claims_test"
    subprocess.run([program], env=site.environment(), timeout=PATIENCE, check=True)
