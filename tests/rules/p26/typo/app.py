# Die Funktion liest die Adresse und gibt sie als Text aus.
print("The file is not accessable")  #! typo
