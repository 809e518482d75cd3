FROM python:3.11.11-slim-bookworm
COPY requirements.txt /app/
RUN pip install --no-cache-dir -r /app/requirements.txt && useradd --create-home bento
COPY service.py /app/
WORKDIR /app
USER bento
ENV BENTOML_DO_NOT_TRACK=True PYTHONUNBUFFERED=1
CMD ["bentoml", "serve", "service:Digits"]
