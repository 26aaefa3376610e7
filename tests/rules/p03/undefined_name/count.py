print(snakemake.input[0])
