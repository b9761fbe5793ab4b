"""One small table in each format. GAP stands where the format leaves its one missing value."""

from pathlib import Path

import numpy as np

VALUES = np.array([[1.5, 4], [np.nan, 5], [3, 6.25]])
R_FILES = Path(__file__).parent / "r_files"  # made by make.R there

_BARS = {
    "german.csv": '\ufeffTitle\r\n\r\n"id";"g1";"NA"\r\n"s1";1,50;4\r\n"s2";GAP;5\r\n"s3";3;6,25',
    "a.pcl": "YORF|NAME|GWEIGHT|s1|s2|s3\nEWEIGHT|||1|1|0.5\ng1|one|1|1.5|GAP|3\nNA|two|2|4|5|6.25\n",
    "a.cdt": (
        "GID|YORF|NAME|GWEIGHT|s1|s2|s3\nAID||||ARRY0X|ARRY1X|ARRY2X\nEWEIGHT||||1|1|1\n"
        "GENE1X|g1|one|1|1.5|GAP|3\nGENE0X|NA|two|1|4|5|6.25\n"
    ),
    "old.gct": "#1.2\n2|3\nName|Description|s1|s2|s3\ng1|one|1.5|GAP|3\nNA|two|4|5|6.25\n",
    "new.gct": "#1.3\n2|3|1|1\nid|entrez|s1|s2|s3\ndose|na|0|5|10\ng1|1859|1.5|GAP|3\nNA|6197|4|5|6.25\n",
    "series_matrix.txt": (
        '!Series_title|"Cold, and its stress"\n\n!Sample_title|"one"|"two"|"three"\n'
        '!Sample_characteristics_ch1|"sex: f"|"sex: m"|"sex: m"\n!series_matrix_table_begin\n'
        '"ID_REF"|"s1"|"s2"|"s3"\n"g1"|1.5|GAP|3\n"NA"|4|5|6.25\n!series_matrix_table_end\n'
    ),
    "proteinGroups.txt": (
        "Protein IDs|Peptides|Intensity|Intensity s1|Intensity s2|Intensity s3|"
        "LFQ intensity s1|LFQ intensity s2|LFQ intensity s3|Reverse|Potential contaminant|Peptide IDs\n"
        "CON__1|1|9|3|3|3|0|7|7||+|1;2\ng1|5|36|11|12|13|1.5|GAP|3|||3;4;5\n"
        "REV__2|1|9|3|3|3|7|0|7|+||6\nNA|2|66|21|22|23|4|5|6.25|||7\n"
    ),
    "report.pg_matrix.tsv": (
        "Protein.Group|Genes|N.Sequences|D:\\runs\\s1.raw|/runs/s2.mzML|s3.raw.dia\n"
        "g1|A|4|1.5|GAP|3\nNA|B|2|4|5|6.25\n"
    ),
}
TEXTS = {name: text.replace("|", "\t") for name, text in _BARS.items()}
