#!/bin/sh
# FixMatch and Adsh on long-tailed digits at several imbalance ratios, without an experiment file.
# Further arguments go to `adsh train`, where a repeated flag's last value counts:
#   sh experiments/imbalance-loop.sh --seed 1
#   GAMMAS="50 100 150" sh experiments/imbalance-loop.sh --dataset cifar10 --recipe paper --n1 1500 --m1 3000
# Finished runs are skipped, so running it again resumes it. `adsh report` then prints the table.
set -eu

for gamma in ${GAMMAS:-5 10 15}; do
    for method in ${METHODS:-fixmatch adsh}; do
        adsh train --dataset digits --recipe small --n1 30 --m1 90 --method "$method" --gamma "$gamma" "$@"
    done
done
