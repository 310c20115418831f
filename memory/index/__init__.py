"""The FAISS index over the stored views."""
