"""What every part needs: errors, files, seeds, progress, text and pictures."""
