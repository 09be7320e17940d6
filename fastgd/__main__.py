from fastgd.cli import program

program()
