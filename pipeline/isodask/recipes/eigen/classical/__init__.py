"""The eigen stage of the Isomaps and MDS: classical scaling."""
